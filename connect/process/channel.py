"""Messages between a keeper and the process that started it: one JSON object a line."""

import json
import socket
from contextlib import suppress
from typing import Any


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._partial = b""

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, kind: str, **details: Any) -> None:
        # The other side's death is noticed when reading.
        with suppress(OSError):
            self._connection.sendall(json.dumps({"kind": kind, **details}).encode() + b"\n")

    def receive(self) -> list[dict[str, Any]] | None:
        """Reads once. `None` means that the other side is gone."""
        try:
            data = self._connection.recv(65_536)
        except OSError:
            return None
        *lines, self._partial = (self._partial + data).split(b"\n")
        return [json.loads(line) for line in lines] if data else None
