"""Passing signals on to a command that shares our process group, so that it gets each exactly once."""

import os
import resource
import signal
import sys
from contextlib import suppress
from typing import NoReturn

RELAYED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGWINCH,
    signal.SIGTSTP,
    signal.SIGCONT,
)

_WITNESS = """
import _signal as s, sys
while asked := sys.stdin.buffer.read(1):
    seen = asked[0] in s.sigpending()
    if seen: s.sigwait([asked[0]])
    sys.stdout.buffer.write(bytes([seen])); sys.stdout.buffer.flush()
"""


class Witness:
    """Tells a signal to the whole group (Ctrl-C, `kill %1`) from one to this process alone.

    No system says which it was, so a second member of the group keeps the signals blocked and is asked
    whether it got one too. Create it while `RELAYED` is blocked.
    """

    def __init__(self) -> None:
        questions, self._ask = os.pipe()
        self._answers, answer = os.pipe()
        wiring = [
            (os.POSIX_SPAWN_DUP2, questions, 0),
            (os.POSIX_SPAWN_DUP2, answer, 1),
            (os.POSIX_SPAWN_CLOSE, 2),
        ]
        arguments = [sys.executable, "-I", "-S", "-c", _WITNESS]
        self._pid = os.posix_spawn(sys.executable, arguments, os.environ, file_actions=wiring)
        os.close(questions)
        os.close(answer)

    def saw(self, number: int) -> bool:
        try:
            os.write(self._ask, bytes([number]))
            return os.read(self._answers, 1) == b"\1"
        except OSError:
            return False

    def dismiss(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)


def exit_like(status: int) -> NoReturn:
    """Exits with a status, or dies of signal `-status`: a shell ends a loop on Ctrl-C only if its child did."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
    os._exit(shell_status(status))


def shell_status(status: int) -> int:
    return 128 - status if status < 0 else status


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in signal.Signals else f"signal {number}"
