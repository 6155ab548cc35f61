"""Start a process, read what its whole tree uses, and stop it."""

import select
import socket
import subprocess
import time
from contextlib import suppress

import psutil

from . import BenchError
from .isolation import child_environment

START_TIMEOUT = 90
EXIT_TIMEOUT = 60
MB = 1_000_000


class Tree:
    """A command and its descendants, living in `home` until the `with` block ends."""

    def __init__(self, name, command, home, *, piped=False, **variables):
        self.name = name
        self.uncounted = set()
        self._log = home / "output.log"
        with self._log.open("wb") as log:
            try:
                self._root = subprocess.Popen(
                    command,
                    cwd=home,
                    env=child_environment(home, **variables),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE if piped else log,
                    stderr=log,
                    start_new_session=True,  # Keeps it off the terminal.
                )
            except OSError as error:
                raise BenchError(f"cannot start {name}: {error}") from error

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._members():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._root.__exit__(*exception)

    def read_line(self):
        ready, _, _ = select.select([self._root.stdout], [], [], START_TIMEOUT)
        line = self._root.stdout.readline() if ready else b""
        if not line:
            raise self.failure("printed nothing")
        return line.decode().strip()

    def wait_for_port(self, port):
        deadline = time.monotonic() + START_TIMEOUT
        while self._root.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                return
            time.sleep(0.05)
        raise self.failure(f"did not listen on port {port}")

    def finish(self):
        """Close stdin and expect a clean exit."""
        self._root.stdin.close()
        try:
            status = self._root.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not exit within {EXIT_TIMEOUT} s") from None
        if status:
            raise self.failure(f"exited with status {status}")

    def failure(self, what):
        output = self._log.read_text(errors="replace")[-2000:].strip()
        return BenchError(f"{self.name} {what}" + (f"; its output ended:\n{output}" if output else ""))

    def cpu_seconds(self):
        # This is clock_getcpuclockid(3), which counts nanoseconds where psutil counts 10 ms ticks.
        return sum(self._each(lambda process: time.clock_gettime(~process.pid << 3 | 2)))

    def rss_mb(self):
        return sum(self._each(lambda process: process.memory_info().rss)) / MB

    def pss_mb(self):
        return sum(self._each(lambda process: process.memory_full_info().pss)) / MB

    def _each(self, read):
        for process in self._members():
            if process.pid not in self.uncounted:
                with suppress(psutil.NoSuchProcess, OSError):
                    yield read(process)

    def _members(self):
        if self._root.poll() is not None:
            return []  # Once reaped, its id may be another process's.
        root = psutil.Process(self._root.pid)
        return [root, *root.children(recursive=True)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
