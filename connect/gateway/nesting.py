"""A run inside a run. Both see each call, so the inner one gives it an id by which budgets count it once."""

import os
import re
import time
from contextlib import suppress

from mitmproxy.http import Headers
from mitmproxy.websocket import WebSocketMessage

from connect.core.errors import PolicyError
from connect.gateway.exchange import Exchange
from connect.gateway.network import Network
from connect.gateway.providers import Providers
from connect.gateway.routes import PROXY_USER
from connect.gateway.wire_json import as_ascii

_HEADER = "x-connect-call"
_GATEWAY_PATH = re.compile(r"/[0-9a-f]{32}/.")
_OPENING = re.compile(rb'\s*\{\s*"')
_MARK = re.compile(rb'\{"x-connect-call":"([0-9a-f]+)",')


def leads_to_outer_run(exchange: Exchange, network: Network, providers: Providers) -> bool:
    route = exchange.route
    if not network.is_inside_run:
        return False
    if route.host == "127.0.0.1" and _GATEWAY_PATH.match(route.base_path):
        return True
    with suppress(PolicyError):
        if (proxy := network.proxy_for(*route.origin)) and proxy.url.startswith(f"http://{PROXY_USER}:"):
            # An outer run may not intercept a policy's upstream, which must not be sent a turn that we changed.
            return bool(providers.at(route.host, route.port)) and not (route.is_named and exchange.endpoint.upgrades)
    return False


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
