"""Reads the audit log, across its rotations."""

import json
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO

from connect.core.errors import StoreError
from connect.core.records import Json
from connect.store.audit import generations

_POLL_SECONDS = 0.1


def read_audit(path: str, *, last: int | None, follow: bool) -> Iterator[Json]:
    """Oldest first. With `follow` it never ends."""
    try:
        for line in _lines(path, last, follow):
            # Half a line is what a full disk leaves.
            with suppress(ValueError, RecursionError):
                if isinstance(entry := json.loads(line), dict):
                    yield entry
    except OSError as error:
        raise StoreError(f"Cannot read the audit log {path}: {error.strerror}.") from None


def _lines(path: str, last: int | None, follow: bool) -> Iterator[bytes]:
    with ExitStack() as stack:
        files: list[BinaryIO] = []
        for name in generations(path):
            with suppress(FileNotFoundError):
                files.append(stack.enter_context(open(name, "rb")))
        if last is None:
            for file in files:
                yield from _whole_lines(file)
        else:
            newest: list[bytes] = []
            for file in reversed(files):
                if len(newest) < last:
                    newest[:0] = deque(_whole_lines(file), last - len(newest))
            yield from newest
        if follow:
            yield from _follow(path, files[-1] if files else None)


def _follow(path: str, file: BinaryIO | None) -> Iterator[bytes]:
    while True:
        time.sleep(_POLL_SECONDS)
        replaced = False
        with suppress(FileNotFoundError):
            replaced = file is None or not os.path.samestat(os.stat(path), os.fstat(file.fileno()))
        if file:
            yield from _whole_lines(file)
        if replaced:
            with suppress(FileNotFoundError):
                previous, file = file, open(path, "rb")  # noqa: SIM115
                if previous:
                    previous.close()


def _whole_lines(file: BinaryIO) -> Iterator[bytes]:
    for line in file:
        if not line.endswith(b"\n"):
            file.seek(-len(line), os.SEEK_CUR)
            return
        yield line
