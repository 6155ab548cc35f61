"""Whether a run produced the files that it was meant to. They are never opened."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from connect.core.records import OutputCheck


class _Stamp(NamedTuple):
    size: int
    modified_ns: int
    inode: int


@dataclass(frozen=True, slots=True)
class WatchedOutput:
    path: str
    before: _Stamp | None

    @classmethod
    def watch(cls, path: str) -> "WatchedOutput":
        return cls(path, _stamp(path))

    def check(self) -> OutputCheck:
        now = _stamp(self.path)
        return OutputCheck(
            self.path, exists=now is not None, non_empty=bool(now and now.size), changed=now != self.before
        )


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _Stamp(status.st_size, status.st_mtime_ns, status.st_ino)
