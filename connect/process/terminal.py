"""Puts the terminal back as it was, for a command that was given no chance to."""

import os
import signal
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# Leave the alternate screen, show the cursor, and switch off colour, mouse and focus reports, bracketed
# paste and the extended keyboard protocols.
_RESET = b"\x1b[?1047l\x1b[?25h\x1b[0m\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4m\r\n"

Modes = list[Any]


def save_terminal() -> Modes | None:
    with suppress(OSError, termios.error), _controlling_terminal() as terminal:
        if os.tcgetpgrp(terminal) == os.getpgrp():
            return termios.tcgetattr(terminal)
    return None


def is_full_screen() -> bool:
    """Whether a program is drawing on the terminal that stderr leads to, so that a line of ours would spoil it."""
    with suppress(OSError, termios.error):
        return os.tcgetpgrp(2) == os.getpgrp() and not termios.tcgetattr(2)[3] & termios.ICANON
    return False


def restore_terminal(saved: Modes | None) -> None:
    if saved is None:
        return
    with suppress(OSError, termios.error), _controlling_terminal() as terminal:
        owner = os.tcgetpgrp(terminal)
        if owner != os.getpgrp():
            if _group_exists(owner):
                return
            # The command took the terminal for a group of its own, and died with it.
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(terminal, os.getpgrp())
        if termios.tcgetattr(terminal) != saved:
            termios.tcsetattr(terminal, termios.TCSANOW, saved)
            os.write(terminal, _RESET)


@contextmanager
def _controlling_terminal() -> Iterator[int]:
    with open("/dev/tty", "r+b", buffering=0) as terminal:
        yield terminal.fileno()


def _group_exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
