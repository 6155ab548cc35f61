"""A run inside a run. Both see each call, so the inner one gives it an id by which budgets count it once."""

import os
import re
import time

from mitmproxy.http import Headers
from mitmproxy.websocket import WebSocketMessage

from connect.gateway.exchange import Exchange
from connect.gateway.routes import Route
from connect.gateway.wire_json import as_ascii

_HEADER = "x-connect-call"
_GATEWAY_PATH = re.compile(r"/[0-9a-f]{32}/.")
_OPENING = re.compile(rb'\s*\{\s*"')
_MARK = re.compile(rb'\{"x-connect-call":"([0-9a-f]+)",')


def is_gateway(route: Route) -> bool:
    return route.host == "127.0.0.1" and _GATEWAY_PATH.match(route.base_path) is not None


def share_request(exchange: Exchange, headers: Headers) -> None:
    if _HEADER in headers:
        exchange.shared_id = headers.pop(_HEADER)[:64]
    if exchange.is_nested:
        headers[_HEADER] = exchange.shared_id = exchange.shared_id or _new_id()


def share_turn(message: WebSocketMessage, *, is_nested: bool) -> str | None:
    """A WebSocket message has no headers, so there the id is its first field."""
    shared_id = None
    if mark := _MARK.match(message.content):
        shared_id, message.content = mark[1].decode(), unmarked(message.content)
    if is_nested and _OPENING.match(message.content):
        shared_id = shared_id or _new_id()
        message.content = f'{{"{_HEADER}":"{shared_id}",'.encode() + as_ascii(message.content).lstrip()[1:]
    return shared_id


def unmarked(content: bytes) -> bytes:
    return b"{" + content[mark.end() :] if (mark := _MARK.match(content)) else content


def _new_id() -> str:
    """They sort by time."""
    return f"{time.time_ns():016x}{os.urandom(4).hex()}"
