"""Keeps a view up to date on the terminal, and leaves the terminal as it was."""

import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from connect.cli.table import clipped, print_lines

View = Callable[[int | None, int | None], list[str]]
"""Lines for so many columns and rows, which only a terminal has."""

_REFRESH_SECONDS = 0.5
# The alternate screen, no cursor and no wrapping; and back.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
_REDRAWING = (signal.SIGWINCH, signal.SIGCONT)
_LEAVING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


def keep_showing(view: View) -> None:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        print_lines(view(None, None))
        click.echo("Printed once, since --watch needs a terminal that can redraw.", err=True)
        return
    while True:
        with _signals() as signals, _whole_screen() as keyboard:
            received = _draw_until_told(view, signals, keyboard)
        if received in (None, signal.SIGINT):
            return
        # With the terminal restored, the signal does what it would have. Only Ctrl-Z comes back.
        signal.raise_signal(received or 0)


def _draw_until_told(view: View, signals: int, keyboard: list[int]) -> int | None:
    """Returns the signal that ended it, if one did."""
    shown: list[str] = []
    while True:
        frame = _frame(view)
        # Only lines that changed, in one write and with no clearing of the screen, so that nothing flickers.
        changed = (row for row, line in enumerate(frame) if len(shown) != len(frame) or shown[row] != line)
        _write("".join(f"\x1b[{row + 1}H\x1b[K{frame[row]}" for row in changed))
        shown = frame
        ready, _, _ = select.select([signals, *keyboard], [], [], _REFRESH_SECONDS)
        if signals in ready:
            shown = []
            if (received := os.read(signals, 1)[0]) not in _REDRAWING:
                return received
        elif ready and (not (keys := os.read(ready[0], 1024)) or b"q" in keys):
            return None


def _frame(view: View) -> list[str]:
    size = os.get_terminal_size()
    columns, rows = size.columns or 80, size.lines or 24
    lines = view(columns, rows)
    hidden = "more below, " if len(lines) >= rows else ""
    lines = [*(lines + [""] * rows)[: rows - 1], f"{time.strftime('%H:%M:%S')}  {hidden}q to quit"]
    return [clipped(line, columns) for line in lines]


@contextmanager
def _signals() -> Iterator[int]:
    """Gives a descriptor from which signals are read, so that none interrupts a frame."""
    with ExitStack() as undo:
        reader, writer = os.pipe()
        undo.callback(os.close, reader)
        undo.callback(os.close, writer)
        os.set_blocking(writer, False)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number in (*_REDRAWING, *_LEAVING):
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield reader


@contextmanager
def _whole_screen() -> Iterator[list[int]]:
    """Gives the keyboard's descriptor, if there is one."""
    keyboard = [0] if os.isatty(0) else []
    modes = tty.setcbreak(0) if keyboard else None
    try:
        _write(_ENTER)
        yield keyboard
    finally:
        # The terminal may have gone.
        with suppress(OSError, termios.error):
            _write(_LEAVE)
            if modes:
                termios.tcsetattr(0, termios.TCSAFLUSH, modes)


def _write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()
