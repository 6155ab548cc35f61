"""A flow at one moment. Taking one is cheap; redacting and encoding it is left to a thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any, cast

from mitmproxy.http import HTTPFlow
from mitmproxy.io import FlowWriter

from connect.gateway.exchange import Exchange
from connect.gateway.inspection.bodies import MAX_BODY_BYTES
from connect.gateway.inspection.redaction import redact
from connect.gateway.routes import UNROUTED

_FLOW_BYTES = 8 * 1024
MESSAGE_BYTES = 256
"""These two are roughly what is held besides the content."""
_OVERLAP_BYTES = 4096
"""Kept past the bound until redaction, so that a secret is not cut in two."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    state: dict[str, Any]
    base_path: str
    secrets: frozenset[bytes]

    @classmethod
    def take(cls, flow: HTTPFlow, exchange: Exchange | None, secrets: frozenset[bytes]) -> "Snapshot":
        state = flow.get_state()
        state.update(metadata={}, backup=None)
        state["client_conn"]["proxy_mode"] = "regular"
        for message in filter(None, (state["request"], state["response"])):
            message["content"] = message["content"] and message["content"][: MAX_BODY_BYTES + _OVERLAP_BYTES]
        if exchange is None:
            # The whole path is a wrong base URL, which may be a right one with a slip.
            return cls(state, flow.request.path.partition("?")[0], secrets)
        _address(state, exchange)
        if exchange.call and exchange.call.outcome == "completed":
            # SDKs hang up as soon as they have the last event.
            state["error"] = None
        return cls(state, exchange.route.base_path, secrets)

    def show_messages(self, flow_id: str, messages: Sequence[tuple[Any, ...]], times: tuple[float, float]) -> None:
        """Makes it a flow of its own, for a stretch of a WebSocket's messages."""
        if flow_id != self.state["id"]:
            self.state.update(id=flow_id, timestamp_created=times[0])
            for message in (self.state["request"], self.state["response"]):
                message.update(timestamp_start=times[0], timestamp_end=times[0])
        self.state["websocket"].update(messages=list(messages), timestamp_end=times[1])

    @property
    def size(self) -> int:
        state = self.state
        bodies = (message["content"] or b"" for message in (state["request"], state["response"]) if message)
        messages = state["websocket"]["messages"] if state["websocket"] else ()
        return _FLOW_BYTES + sum(map(len, bodies)) + sum(MESSAGE_BYTES + len(message[2]) for message in messages)

    def render(self) -> bytes:
        """The redacted flow, in mitmproxy's file format."""
        # `from_state` empties the dictionaries that it is given, and two threads may render one snapshot.
        state = {key: dict(value) if isinstance(value, dict) else value for key, value in self.state.items()}
        flow, encoded = cast(HTTPFlow, HTTPFlow.from_state(state)), BytesIO()
        redact(flow, self.base_path, self.secrets)
        FlowWriter(encoded).add(flow)
        return encoded.getvalue()


def _address(state: dict[str, Any], exchange: Exchange) -> None:
    """To the upstream, even if the request was refused or went by way of a company's proxy."""
    route, request = exchange.route, state["request"]
    path, host = (text.encode(errors="surrogateescape") for text in (exchange.path, route.authority))
    request.update(scheme=route.scheme.encode(), host=route.host, port=route.port, authority=b"", path=path)
    request["headers"] = tuple((name, host if name.lower() == b"host" else value) for name, value in request["headers"])
    if tuple(state["server_conn"]["address"] or UNROUTED) == UNROUTED:
        state["server_conn"]["address"] = (route.host, route.port)
