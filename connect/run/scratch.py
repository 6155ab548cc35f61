import os
import shutil
from dataclasses import dataclass

from connect.core.errors import PolicyError
from connect.store.home import private


@dataclass(slots=True)
class Scratch:
    """A private folder for files that the command needs. It is made on first use, and removed with the run."""

    path: str | None = None

    def write(self, name: str, content: bytes) -> str:
        """Returns the file's path."""
        import tempfile

        try:
            self.path = self.path or tempfile.mkdtemp(prefix="connect-")
            with open(path := os.path.join(self.path, name), "xb", opener=private) as file:
                file.write(content)
        except OSError as error:
            raise PolicyError(f"This run needs a temporary file, which cannot be written: {error.strerror}.") from None
        return path

    def remove(self) -> None:
        if self.path:
            shutil.rmtree(self.path, ignore_errors=True)
