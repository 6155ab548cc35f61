"""Runs the user's `--notify` command. It is never in the agent's way."""

import json
import os
import signal
import subprocess
import threading
from contextlib import suppress

from connect.core.records import Event, RunRecord

MAX_NOTIFY_SECONDS = 20.0


class Notifier:
    def __init__(self, command: str | None) -> None:
        self._command = command
        self._last: threading.Thread | None = None
        self._problems: set[str] = set()

    def tell(self, event: Event, run: RunRecord) -> None:
        if self._command is None or event.kind == "resume":
            return
        facts = {"event": event.kind, "at": event.at, "limit": event.limit, "message": event.message}
        text = json.dumps({**facts, "runId": run.id, "agent": run.agent, "run": run.to_json()}) + "\n"
        self._last = threading.Thread(target=self._run, args=(self._command, text, self._last), daemon=True)
        self._last.start()

    def close(self) -> list[str]:
        """Waits for the commands, and returns what went wrong with any."""
        if self._last:
            self._last.join()
        return [f"The --notify command {problem}." for problem in sorted(self._problems)]

    def _run(self, command: str, text: str, earlier: threading.Thread | None) -> None:
        # One at a time, so that events arrive in order.
        if earlier:
            earlier.join()
        quiet = subprocess.DEVNULL
        try:
            process = subprocess.Popen(
                command, shell=True, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            )
        except OSError as error:
            self._problems.add(f"could not be started: {error.strerror}")
            return
        try:
            process.communicate(text.encode(), MAX_NOTIFY_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._problems.add(f"was ended after {MAX_NOTIFY_SECONDS:.0f} s")
        else:
            if process.returncode:
                self._problems.add(f"exited with {process.returncode}")
