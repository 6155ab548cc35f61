"""The folders that file tools may touch."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath

from connect.tools.builtin.search import is_inside
from connect.tools.calls import ToolError
from connect.tools.paths import spellings

type Folder = str | os.PathLike[str]

# O_PATH needs no right to list the folder.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def existing_folder(folder: Folder) -> str:
    if not os.path.isdir(folder):
        raise ValueError(f"{os.fspath(folder)!r} is not a folder. Create it first.")
    return os.path.realpath(folder)


class Roots:
    def __init__(self, folders: Sequence[Folder]) -> None:
        self.folders = [existing_folder(folder) for folder in folders]

    def resolve(self, path: str) -> str:
        """With no symlinks left in it. It need not exist, and if relative starts at the first root."""
        try:
            real = os.path.realpath(os.path.join(self.folders[0], path))
        except ValueError:
            raise ToolError(f"{path!r} is not a valid path.") from None
        if not is_inside(real, self.folders):
            raise ToolError(f"{path} is outside the folders that you may use: {', '.join(self.folders)}")
        return real

    def forms(self, path: str, *tools: str) -> list[str]:
        names = spellings(os.path.join(self.folders[0], path.replace("\0", "")), self.folders)
        return [f"{tool}({name})" for tool in tools for name in names]

    @contextmanager
    def parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """The open folder that holds a file, and the file's name. An `OSError` within becomes a `ToolError`.

        It is opened a step at a time, so that a symlink made since the path was resolved is not followed.
        """
        real = self.resolve(path)
        root = next(root for root in self.folders if is_inside(real, [root]))
        *steps, name = PurePath(real).relative_to(root).parts or (".",)
        folder = None
        try:
            folder = os.open(root, _FOLDER)
            for step in steps:
                try:
                    if create:
                        os.mkdir(step, dir_fd=folder)
                except FileExistsError:
                    pass
                outer, folder = folder, os.open(step, _FOLDER, dir_fd=folder)
                os.close(outer)
            yield folder, name
        except OSError as error:
            raise ToolError(f"{path}: {error.strerror}.") from None
        finally:
            if folder is not None:
                os.close(folder)
