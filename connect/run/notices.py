"""Lines for the user on stderr, while the agent has the terminal."""

import termios
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from connect.core.text import counted, printable
from connect.run.outlet import Outlet

_STDERR = 2
_MAX_WAITING_BYTES = 256 * 1024
_MAX_LINE_LENGTH = 1000
_PATIENCE_SECONDS = 2.0


class Notices:
    """Never blocks. What a full pipe has no room for is left out, and counted in a later line."""

    def __init__(self, on_fault: Callable[[BaseException], None]) -> None:
        self._outlet = Outlet(_STDERR, _MAX_WAITING_BYTES, on_fault)
        self._left_out = 0

    def say(self, line: str) -> None:
        if not self._send([*self._gap(), line[:_MAX_LINE_LENGTH]]):
            self._left_out += 1

    def close(self) -> None:
        self._outlet.close(_PATIENCE_SECONDS)
        if self._left_out and self._send(self._gap()):
            self._outlet.close(_PATIENCE_SECONDS)

    def _gap(self) -> list[str]:
        return [f"Left out {counted(self._left_out, 'line')}, since stderr was full."] if self._left_out else []

    def _send(self, lines: list[str]) -> bool:
        if sent := self._outlet.send(partial(_render, lines), sum(map(len, lines))):
            self._left_out = 0
        return sent


def _render(lines: list[str]) -> bytes:
    ending = _line_ending()
    return "".join(f"connect: {printable(line)}{ending}" for line in lines).encode(errors="replace")


def _line_ending() -> str:
    """A raw terminal does not go back to its first column by itself."""
    cooked = termios.OPOST | termios.ONLCR
    with suppress(termios.error):
        if termios.tcgetattr(_STDERR)[1] & cooked != cooked:
            return "\r\n"
    return "\n"
