"""Writes to a descriptor from a thread, so that a full pipe or a stuck disk never holds up a call."""

import os
import select
import signal
import threading
from collections import deque
from collections.abc import Callable

_PIECE_BYTES = 64 * 1024


class Outlet:
    def __init__(self, descriptor: int, max_waiting_bytes: int, on_fault: Callable[[BaseException], None]) -> None:
        self.written = 0
        self.lost = 0
        """Items that were not written. It is complete after `close`."""
        self.error: OSError | None = None
        """After one, nothing more is written, since the last item may be there in part."""
        self._descriptor = descriptor
        self._room = max_waiting_bytes
        self._on_fault = on_fault
        self._waiting: deque[tuple[Callable[[], bytes], int]] = deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def send(self, render: Callable[[], bytes], size: int) -> bool:
        """`render` is called on the thread, and holds about `size` bytes until then. Returns whether there was room."""
        with self._changed:
            if self.error or size > self._room:
                self.lost += 1
                return False
            self._room -= size
            self._waiting.append((render, size))
            self._changed.notify_all()
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="outlet", daemon=True)
            self._thread.start()
        return True

    def close(self, patience: float) -> None:
        """Waits for what is left, unless nothing moves for `patience` seconds."""
        with self._changed:
            while self._waiting and self._changed.wait(patience):
                pass
            self.lost += len(self._waiting)

    def _work(self) -> None:
        # Under `stty tostop`, a write from the background would otherwise stop the agent with us.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
            written = self._deliver(self._waiting[0][0])
            with self._changed:
                self._room += self._waiting.popleft()[1]
                self.written += written
                self.lost += not written
                self._changed.notify_all()

    def _deliver(self, render: Callable[[], bytes]) -> bool:
        if self.error:
            return False
        try:
            self._write(memoryview(render()))
        except OSError as error:
            self.error = error
        except Exception as error:
            self._on_fault(error)
        else:
            return True
        return False

    def _write(self, data: memoryview) -> None:
        while data:
            try:
                data = data[os.write(self._descriptor, data[:_PIECE_BYTES]) :]
            except BlockingIOError:
                # The agent shares stderr, and Node makes it non-blocking.
                select.select([], [self._descriptor], [])
            with self._changed:
                self._changed.notify_all()
