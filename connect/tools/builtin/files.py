"""`read`, `glob`, `grep` and `write`."""

import errno
import json
import os
import re
import stat
import sys
import time
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, BinaryIO

from pydantic import Field

from connect.core.text import counted
from connect.tools.builtin import search
from connect.tools.builtin.commands import run_command
from connect.tools.builtin.roots import Folder, Roots
from connect.tools.calls import Result, Tool, ToolError
from connect.tools.functions import tool

_NOTE_BYTES = 1000
_SKIP_BYTES = 1 << 20
_PLAIN_FOLDERS = re.compile(r"(?:[^*?\[{/]*/)*")


def file_tools(root: Folder, /, *other_roots: Folder, timeout: float = 20.0, max_bytes: int = 50_000) -> list[Tool]:
    """`read`, `glob`, `grep` and `write`, confined to the roots. Relative paths start at the first."""
    if not (timeout > 0 and max_bytes > 0):
        raise ValueError("`timeout` and `max_bytes` must be above zero.")
    roots = Roots([root, *other_roots])
    files = _Files(roots, timeout, max_bytes)

    def known_as(made: Tool, *names: str) -> Tool:
        return replace(made, forms=lambda arguments: roots.forms(str(arguments.get("path", ".")), *names))

    return [
        known_as(tool(files.read, grade="safe", idempotent=True), "Read"),
        known_as(tool(files.glob, grade="safe", idempotent=True), "Read", "Glob"),
        known_as(tool(files.grep, grade="safe", idempotent=True), "Read", "Grep"),
        # Not idempotent: an attempt that timed out could land after a later write.
        known_as(tool(files.write, grade="destructive"), "Edit", "Write"),
    ]


class _Files:
    def __init__(self, roots: Roots, timeout: float, max_bytes: int) -> None:
        self._roots = roots
        self._timeout = timeout
        self._max_bytes = max_bytes

    def read(
        self,
        path: str,
        offset: Annotated[int, Field(ge=1, description="The first line to read.")] = 1,
        limit: Annotated[int, Field(ge=1, description="The most lines to read.")] = 2000,
    ) -> str:
        """Read a text file."""
        with self._roots.parent(path) as (folder, name):
            _check_regular(path, os.stat(name, dir_fd=folder, follow_symlinks=False))
            # Without O_NONBLOCK, a pipe put there meanwhile would keep `open` waiting.
            with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
                if search.is_binary(file.fileno()):
                    raise ToolError(f"{path} is not a text file.")
                self._skip(file, offset - 1)
                return self._page(file, offset, limit)

    def _skip(self, file: BinaryIO, lines: int) -> None:
        deadline = time.monotonic() + self._timeout
        while lines and (piece := file.readline(_SKIP_BYTES)):
            lines -= piece.endswith(b"\n")
            if time.monotonic() > deadline:
                raise ToolError(f"That line was not reached in {self._timeout:g} s. Give a smaller offset.")

    def _page(self, file: BinaryIO, first: int, limit: int) -> str:
        lines: list[bytes] = []
        room, note = self._max_bytes, ""
        while not note and (line := file.readline(room + 1)):
            if len(line) > room and not lines:
                lines.append(line[:room])
                note = f"\n[Line {first} is cut short. Continue with offset={first + 1}]"
            elif len(line) > room or len(lines) == limit:
                note = f"[There is more. Continue with offset={first + len(lines)}]"
            else:
                lines.append(line)
                room -= len(line)
        if not lines:
            return "[The file is empty]" if first == 1 else f"[The file ends before line {first}]"
        return b"".join(lines).decode(errors="replace") + note

    def write(self, path: str, content: str) -> str:
        """Create or replace a text file, and any folders that it needs."""
        data = content.encode()
        if path.endswith("/"):
            raise ToolError(f"{path} names a folder. Give the path of a file.")
        with self._roots.parent(path, create=True) as (folder, name):
            mode = None
            with suppress(FileNotFoundError):
                mode = _check_regular(path, os.stat(name, dir_fd=folder, follow_symlinks=False))
                if not os.access(name, os.W_OK, dir_fd=folder):
                    raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            # Renaming leaves no half-written file, and does not write through a hard link to a file elsewhere.
            draft = f".connect-{os.urandom(8).hex()}"
            created = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666, dir_fd=folder)
            try:
                with open(created, "wb") as file:
                    if mode is not None:
                        os.fchmod(created, mode)
                    file.write(data)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)
                raise
        return f"Wrote {counted(len(data), 'byte')} to {path}."

    async def glob(
        self, pattern: str, path: Annotated[str, Field(description="The folder to search.")] = "."
    ) -> Result:
        """List the files and folders that match a pattern, such as `src/**/*.{js,ts}`."""
        return await self._search(path, pattern)

    async def grep(
        self,
        pattern: Annotated[str, Field(description="A Python regular expression.")],
        path: Annotated[str, Field(description="The file or folder to search.")] = ".",
        glob: Annotated[str, Field(description="Search only these files, such as `*.py`.")] = "*",
        ignore_case: bool = False,
    ) -> Result:
        """Find the lines of text files that match, as `path:number:line`."""
        if os.path.isfile(self._roots.resolve(path)):
            return await self._search(path, "", pattern, ignore_case)
        return await self._search(path, glob if "/" in glob else f"**/{glob or '*'}", pattern, ignore_case)

    async def _search(self, path: str, glob: str, regex: str | None = None, ignore_case: bool = False) -> Result:
        if not os.path.exists(self._roots.resolve(path)):
            raise ToolError(f"{path}: {os.strerror(errno.ENOENT)}.")
        # A pattern may start with `/` or `..`, so its plain folders are checked like any path.
        plain = found[0] if (found := _PLAIN_FOLDERS.match(glob)) else ""
        orders = {
            "roots": self._roots.folders,
            "start": self._roots.resolve(os.path.join(path, plain) if plain else path),
            "glob": glob.removeprefix(plain),
            "regex": regex,
            "ignore_case": ignore_case,
            "max_bytes": self._max_bytes,
        }
        output, status = await run_command(
            [sys.executable, "-I", "-S", "-W", "ignore", "-X", "utf8", search.__file__, json.dumps(orders)],
            folder="/",
            environment=os.environ,
            timeout=self._timeout,
            max_bytes=self._max_bytes + _NOTE_BYTES,
        )
        if status is None:
            return Result.error(f"{output}[Stopped after {self._timeout:g} s. Narrow the search]", "timeout")
        return Result.error(output.strip()) if status else Result.of(output.removesuffix("\n") or "[No matches]")


def _check_regular(path: str, status: os.stat_result) -> int:
    """Returns the file's permissions."""
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path} is {'a folder' if stat.S_ISDIR(status.st_mode) else 'not a regular file'}.")
    return status.st_mode & 0o777
