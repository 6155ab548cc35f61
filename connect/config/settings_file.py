"""Changes another program's settings file, of any format, so that the change can be undone to the byte.

A receipt holds only the stretch of text that was replaced, never a copy of the file, which can hold keys.
"""

import codecs
import hashlib
import json
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from connect.core.errors import ConnectError

MAX_SETTINGS_BYTES = 16 * 1024 * 1024
_MARK = "\ufeff"


class SettingsFile:
    def __init__(self, path: str, receipts: Path, feature: str) -> None:
        """Each `feature` that edits a file has its own receipt, in the folder `receipts`."""
        self.path = path
        self._target = Path(os.path.realpath(path))
        self._receipt = receipts / _digest(f"{feature} {self._target}")
        self._content = self._read()
        content = self._content or b""
        # Not "utf-16" or "utf-8-sig", which would lose the byte order or the mark.
        encodings = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
        self._encoding = encodings.get(content[:2], "utf-8")
        try:
            text = content.decode(self._encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ConnectError(f"{path} is not UTF-8 text at line {line}. Save it as UTF-8, and try again.") from None
        self.mark = _MARK if text.startswith(_MARK) else ""
        self.text = None if self._content is None else text.removeprefix(_MARK)
        """With its own line endings, and `None` if there is no file."""

    def original(self) -> str | None:
        """The text from before `amend` if nothing has changed since, and otherwise the text as it is."""
        with suppress(OSError, ValueError, TypeError):
            written, start, end, replaced = json.loads(self._receipt.read_bytes())
            if self.text is not None and written == _digest(self.text):
                return None if replaced is None else self.text[:start] + str(replaced) + self.text[end:]
        return self.text

    def amend(self, before: str | None, after: str) -> None:
        """Writes `after`, and remembers the way back to `before`."""
        old = before or ""
        start = _shared_length(old, after)
        tail = _shared_length(old[start:][::-1], after[start:][::-1])
        replaced = None if before is None else old[start : len(old) - tail]
        self._save(after)
        # Without a receipt the change can still be taken out, only not always to the byte.
        with suppress(OSError):
            _replace(self._receipt, json.dumps([_digest(after), start, len(after) - tail, replaced]).encode())

    def restore(self, text: str | None) -> None:
        self._save(text)
        with suppress(OSError):
            self._receipt.unlink()

    def _read(self) -> bytes | None:
        try:
            status = self._target.stat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_SETTINGS_BYTES:
                raise ConnectError(f"{self.path} is not an ordinary file of up to {MAX_SETTINGS_BYTES >> 20} MiB.")
            return self._target.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ConnectError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _save(self, text: str | None) -> None:
        if self._read() != self._content:
            raise ConnectError(f"{self.path} was changed by another program just now. Try again.")
        # Renaming over it would work, but it was made read-only for a reason.
        if self._content is not None and not os.access(self._target, os.W_OK):
            raise ConnectError(f"{self.path} is read-only. Make it writable, and try again.")
        content = None if text is None else (self.mark + text).encode(self._encoding)
        try:
            if content is None:
                self._target.unlink(missing_ok=True)
            else:
                _replace(self._target, content)
        except OSError as error:
            raise ConnectError(f"Cannot write {self.path}: {error.strerror}.") from None
        self._content, self.text = content, text


def _replace(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new, never a part. A new file is private."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            with suppress(FileNotFoundError):
                status = path.stat()
                with suppress(PermissionError):
                    os.fchown(descriptor, status.st_uid, status.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _shared_length(one: str, other: str) -> int:
    differing = (place for place, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
