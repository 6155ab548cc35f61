"""Runs a command under a keeper, with bounded time and output."""

import asyncio
import json
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from connect.tools.threads import as_async

_KEEPER = (sys.executable, "-P", "-m", "connect.tools.builtin.command_keeper")
_ENDING_SECONDS = 10.0
"""Longer than the keeper spends on a process that will not die."""
_MAX_WAIT_SECONDS = 3600.0
"""A selector cannot wait for just any length of time."""


class Finished(NamedTuple):
    output: str
    status: int | None
    """`None` if its time ran out."""


class _Output:
    """Keeps the start and the end, where a command says what it is doing and how that went."""

    def __init__(self, max_bytes: int) -> None:
        self._head_bytes, self._tail_bytes = max_bytes // 2, max_bytes - max_bytes // 2
        self._head = self._tail = b""
        self._seen = 0

    def read_to_end(self, pipe: int, seconds: float) -> bool:
        """Returns whether the end came in time."""
        deadline = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0:
                if not selector.select(min(left, _MAX_WAIT_SECONDS)):
                    continue
                if not (data := os.read(pipe, 1 << 16)):
                    return True
                self._seen += len(data)
                room = self._head_bytes - len(self._head)
                self._head += data[:room]
                self._tail = (self._tail + data[room:])[-self._tail_bytes :]
        return False

    def text(self) -> str:
        missing = self._seen - len(self._head) - len(self._tail)
        gap = f"\n[{missing:,} bytes left out]\n".encode() if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace")


async def run_command(
    command: Sequence[str], *, folder: str, environment: Mapping[str, str], timeout: float, max_bytes: int
) -> Finished:
    """However this ends, so does every process that the command started."""
    orders = json.dumps({"command": list(command), "folder": folder, "environment": dict(environment)})
    # Not asyncio's subprocesses: their loop may close first, and then they kill the keeper before it has finished.
    keeper = subprocess.Popen(
        _KEEPER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    )
    watching = asyncio.create_task(as_async(_watch)(keeper, orders, timeout, max_bytes))
    try:
        finished: Finished = await asyncio.shield(watching)
    except asyncio.CancelledError:
        keeper.terminate()
        await asyncio.wait([watching])
        raise
    return finished


def _watch(keeper: subprocess.Popen[bytes], orders: str, timeout: float, max_bytes: int) -> Finished:
    output, in_time = _Output(max_bytes), False
    # A keeper that is stopped as it starts takes no orders.
    with suppress(BrokenPipeError), keeper:
        if keeper.stdin and keeper.stdout:
            keeper.stdin.write(orders.encode() + b"\n")
            keeper.stdin.flush()
            if not (in_time := output.read_to_end(keeper.stdout.fileno(), timeout)):
                keeper.terminate()
                if not output.read_to_end(keeper.stdout.fileno(), _ENDING_SECONDS):
                    keeper.kill()
    status = keeper.wait()
    return Finished(output.text(), status if in_time else None)
