"""Passing signals on to a command that shares our process group, so that it gets each exactly once."""

import os
import resource
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from connect.process.descriptors import inherited_descriptors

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

# SIGTSTP and SIGCONT each discard the other while it is pending, so either stands for both.
_WITNESS = """
import _signal as s, sys
pair = {s.SIGTSTP, s.SIGCONT}
while asked := sys.stdin.buffer.read(1):
    pending = s.sigpending()
    if asked[0] in pending: s.sigwait([asked[0]])
    seen = bool(pending & (pair if asked[0] in pair else {asked[0]}))
    sys.stdout.buffer.write(bytes([seen])); sys.stdout.buffer.flush()
"""


class Witness:
    """Tells a signal to the whole group (Ctrl-C, `kill %1`) from one to this process alone.

    No system says which it was, so a second member of the group keeps the signals blocked and is asked
    whether it got one too. Create it while `RELAYED` is blocked, before the command starts.
    """

    def __init__(self) -> None:
        questions, self._ask = os.pipe()
        self._answers, answer = os.pipe()
        wiring = [
            (os.POSIX_SPAWN_DUP2, questions, 0),
            (os.POSIX_SPAWN_DUP2, answer, 1),
            *((os.POSIX_SPAWN_CLOSE, descriptor) for descriptor in (2, *inherited_descriptors())),
        ]
        arguments = [sys.executable, "-I", "-S", "-c", _WITNESS]
        self._pid: int | None = os.posix_spawn(sys.executable, arguments, os.environ, file_actions=wiring)
        os.close(questions)
        os.close(answer)

    @property
    def descriptors(self) -> tuple[int, int]:
        return self._ask, self._answers

    def saw(self, number: int) -> bool:
        if self._pid is None:
            return False
        changed, status = os.waitpid(self._pid, os.WNOHANG | os.WUNTRACED)
        if changed and not os.WIFSTOPPED(status):
            self._pid = None
            return False
        if changed:
            # The group was stopped and only we were continued. Left so, it would never answer.
            os.kill(self._pid, signal.SIGCONT)
            self._asked(signal.SIGCONT)
        return self._asked(number)

    def dismiss(self) -> None:
        if self._pid is not None:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._pid = None

    def _asked(self, number: int) -> bool:
        try:
            os.write(self._ask, bytes([number]))
            return os.read(self._answers, 1) == b"\1"
        except OSError:
            return False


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
