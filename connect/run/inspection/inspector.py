"""The supervisor's side: it leads a run's flows to the file and to the viewer."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from connect.core.text import counted
from connect.gateway.gateway import Gateway
from connect.gateway.inspection.redaction import run_secrets
from connect.run.addon_files import addon_path, load_addon
from connect.run.inspection.capture import Capture
from connect.run.inspection.destinations import Destinations
from connect.run.inspection.snapshot import Snapshot
from connect.run.outlet import Outlet
from connect.run.plan import RunOptions
from connect.store.home import Home

_MAX_WAITING_BYTES = 64 * 1024 * 1024
_PATIENCE_SECONDS = 5.0


class Inspector:
    def __init__(self, destinations: Destinations, options: RunOptions, gateway: Gateway) -> None:
        self._options = options
        self._on_fault = gateway.on_fault
        self._file: Outlet | None = None
        self._viewer: _Viewer | None = None
        if destinations.file is not None:
            self._file = Outlet(destinations.file, _MAX_WAITING_BYTES, gateway.on_fault)
        if destinations.listener is not None:
            try:
                self._viewer = _Viewer(destinations.listener, destinations.token, options.home, gateway)
            except OSError as error:
                gateway.on_fault(error)
        # The environment holds the secrets of any runs around this one.
        secrets = run_secrets(b" ".join(os.environb.values())) | {gateway.locator.routes.token.encode()}
        self._addon = load_addon("connect_inspect").ConnectInspect(gateway)
        self._capture = Capture(gateway, frozenset(secrets), self._viewer.show if self._viewer else None, self._keep)
        self.observers = [self._addon, self._capture]

    def close(self) -> list[str]:
        """Call it when every call has been charged. Returns lines for the report."""
        try:
            self._capture.close(self._addon.conclude)
        except Exception as error:
            self._on_fault(error)
        lines = self._viewer.close() if self._viewer else []
        if self._file and self._options.save_flows:
            lines += self._close_file(self._file, self._options.save_flows)
        return lines

    def _keep(self, snapshot: Snapshot) -> None:
        if self._file:
            self._file.send(snapshot.render, snapshot.size)
        if self._viewer:
            self._viewer.show(snapshot)

    def _close_file(self, file: Outlet, path: str) -> list[str]:
        file.close(_PATIENCE_SECONDS)
        lines = []
        if file.lost:
            why = file.error.strerror if file.error else "writing did not keep up"
            lines.append(f"Could not save {counted(file.lost, 'flow')} to {path}: {why}.")
        if file.written and not self._options.quiet:
            # The one beside this Python, since the addon imports Connect.
            mitmweb, addon = Path(sys.executable).with_name("mitmweb"), addon_path("connect_inspect")
            command = shlex.join([str(mitmweb), "--no-server", "-r", os.path.abspath(path), "-s", str(addon)])
            lines.append(f"Saved {counted(file.written, 'flow')}. To read: {command}")
        return lines


class _Viewer:
    """mitmweb has a process of its own, so that nothing done in a browser can reach or slow the gateway."""

    def __init__(self, listener: int, token: str, home: Home, gateway: Gateway) -> None:
        arguments = [str(listener), str(home.path), gateway.account.record.id]
        reading, writing = os.pipe()
        try:
            os.write(writing, f"{token}\n".encode())
            # In a session of its own, it gets none of the terminal's signals. It ends when the pipe does.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "connect.run.inspection.viewer", *arguments],
                stdin=reading,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener],
                start_new_session=True,
            )
        finally:
            os.close(reading)
            os.close(listener)
        self._outlet = Outlet(writing, _MAX_WAITING_BYTES, gateway.on_fault)

    def show(self, snapshot: Snapshot) -> None:
        self._outlet.send(snapshot.render, snapshot.size)

    def close(self) -> list[str]:
        if self._process.poll() is not None:
            return ["The viewer of --inspect ended before the run did."]
        self._process.kill()
        self._process.wait()
        return []
