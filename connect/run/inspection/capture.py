"""Takes snapshots of a run's flows. It stands after `connect_inspect`, which gives them comments and bodies."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mitmproxy.flow import Error
from mitmproxy.http import HTTPFlow

from connect.gateway.gateway import Gateway, newest_message
from connect.gateway.inspection.bodies import CUT_SHORT, MAX_BODY_BYTES
from connect.gateway.refusals import UNKNOWN_ROUTE
from connect.gateway.routes import UNROUTED
from connect.run.inspection.snapshot import MESSAGE_BYTES, Snapshot

Keep = Callable[[Snapshot], object]

_NORMAL_CLOSES = (None, 1000, 1001, 1005)


@dataclass(slots=True)
class _Stretch:
    """The messages of a WebSocket that have not been handed on. One can be open for hours, so each turn is a flow."""

    id: str
    comment_before: str = ""
    messages: list[tuple[Any, ...]] = field(default_factory=list)
    size: int = 0
    started: float = 0.0
    cut_short: bool = False


class Capture:
    def __init__(self, gateway: Gateway, secrets: frozenset[bytes], on_start: Keep | None, on_end: Keep) -> None:
        self._gateway = gateway
        self._secrets = secrets
        self._on_start = on_start
        self._on_end = on_end
        self._open: dict[HTTPFlow, _Stretch] = {}

    def request(self, flow: HTTPFlow) -> None:
        if self._gateway.find(flow) or _missed_every_route(flow):
            self._open[flow] = _Stretch(flow.id)
            if self._on_start and not flow.response:
                self._on_start(self._snapshot(flow))

    def response(self, flow: HTTPFlow) -> None:
        if not flow.websocket:
            self.error(flow)
        elif stretch := self._open.get(flow):
            stretch.comment_before = flow.comment
            if self._on_start:
                self._on_start(self._snapshot(flow))

    def error(self, flow: HTTPFlow) -> None:
        if self._open.pop(flow, None):
            self._on_end(self._snapshot(flow))

    def websocket_message(self, flow: HTTPFlow) -> None:
        if (stretch := self._open.get(flow)) is None:
            return
        message = newest_message(flow)
        kind, from_client, content, *rest = message.get_state()
        stretch.messages.append((kind, from_client, content[:MAX_BODY_BYTES], *rest))
        stretch.cut_short |= len(content) > MAX_BODY_BYTES
        stretch.size += MESSAGE_BYTES + len(content)
        stretch.started = stretch.started or message.timestamp
        # The comment changes when a turn ends.
        if flow.comment != stretch.comment_before or stretch.size >= MAX_BODY_BYTES:
            self._open[flow] = _Stretch(str(uuid.uuid4()), flow.comment)
            self._hand_on(flow, stretch)

    def websocket_end(self, flow: HTTPFlow) -> None:
        stretch = self._open.pop(flow, None)
        if stretch and flow.websocket:
            has_news = flow.comment != stretch.comment_before or flow.websocket.close_code not in _NORMAL_CLOSES
            if has_news or stretch.messages or stretch.id == flow.id:
                self._hand_on(flow, stretch)

    def close(self, conclude: Callable[[HTTPFlow], None]) -> None:
        """Hands on the flows that the end of the run cuts off, once `conclude` has completed each."""
        for flow in list(self._open):
            conclude(flow)
            if flow.websocket:
                self.websocket_end(flow)
            else:
                flow.error = flow.error or Error("The run ended.")
                self.error(flow)

    def _hand_on(self, flow: HTTPFlow, stretch: _Stretch) -> None:
        snapshot, now = self._snapshot(flow), time.time()
        snapshot.show_messages(stretch.id, stretch.messages, (stretch.started or now, now))
        comment = flow.comment if stretch.id == flow.id or flow.comment != stretch.comment_before else ""
        snapshot.state["comment"] = f"{comment} {CUT_SHORT if stretch.cut_short else ''}".strip()
        self._on_end(snapshot)

    def _snapshot(self, flow: HTTPFlow) -> Snapshot:
        return Snapshot.take(flow, self._gateway.find(flow), self._secrets)


def _missed_every_route(flow: HTTPFlow) -> bool:
    refusal = flow.response and flow.response.headers.get("x-connect-refusal")
    return flow.request.host == UNROUTED[0] and refusal == UNKNOWN_ROUTE.code
