"""Asks the server for its tools, when a call has to be graded before the client has listed them."""

import os
from collections.abc import Callable

from mcp_gate.messages import Id, Json, encode, member

MAX_FETCH_SECONDS = 30.0
_MAX_PAGES = 1_000
_MAX_RESTARTS = 5
_ENVELOPE = tuple(f"io.modelcontextprotocol/{key}" for key in ("protocolVersion", "clientInfo", "clientCapabilities"))


class ListFetch:
    def __init__(self, to_server: Callable[[bytes], None]) -> None:
        self.deadline: float | None = None
        """Set while a fetch is under way."""
        self.generation = 0
        self._to_server = to_server
        self._prefix = f"connect-{os.urandom(6).hex()}-"
        self._sent = 0
        self._pages = self._restarts = 0
        self._unanswered: set[Id | None] = set()
        self._params: Json = {}

    def start(self, call_params: Json, generation: int, now: float) -> None:
        """The request copies the client's envelope, since a server holds to the revision that it last heard."""
        meta = member(call_params, "_meta")
        envelope = {key: meta[key] for key in _ENVELOPE if key in meta}
        self._params = {"_meta": envelope} if envelope else {}
        self.deadline, self.generation, self._pages = now + MAX_FETCH_SECONDS, generation, 0
        self._restarts = 0
        self._ask({})

    def restart(self, generation: int) -> bool:
        """Starts again if the list has changed meanwhile, as it does when a server adds tools after its handshake."""
        if generation == self.generation or self._restarts >= _MAX_RESTARTS:
            return False
        self.generation, self._pages = generation, 0
        self._restarts += 1
        self._ask({})
        return True

    def owns(self, request_id: Id | None) -> bool:
        return type(request_id) is str and request_id.startswith(self._prefix)

    @property
    def is_unanswered(self) -> bool:
        """Even after the deadline, since a late reply must still be kept from the client."""
        return bool(self._unanswered)

    def answered(self, request_id: Id | None) -> bool:
        """Returns whether this is the reply that the fetch is waiting for."""
        self._unanswered.discard(request_id)
        return self.deadline is not None and request_id == f"{self._prefix}{self._sent}"

    def go_on(self, result: Json) -> bool:
        """Asks for the next page, if there is one. An empty cursor is a cursor."""
        cursor = result.get("nextCursor")
        if type(cursor) is str and self._pages < _MAX_PAGES:
            self._ask({"cursor": cursor})
        else:
            self.deadline = None
        return self.deadline is not None

    def _ask(self, page: Json) -> None:
        self._sent += 1
        self._pages += 1
        request = {"jsonrpc": "2.0", "id": f"{self._prefix}{self._sent}", "method": "tools/list"}
        self._unanswered.add(f"{self._prefix}{self._sent}")
        self._to_server(encode({**request, "params": self._params | page}))
