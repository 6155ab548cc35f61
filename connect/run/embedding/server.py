"""Serves the agent's connections."""

import asyncio
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

from mitmproxy.connection import Connection
from mitmproxy.http import HTTPFlow
from mitmproxy.options import Options
from mitmproxy.proxy import commands, events, layer, mode_specs
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.layers.websocket import WebSocketMessageInjected
from mitmproxy.proxy.server import LiveConnectionHandler
from mitmproxy.utils.asyncio_utils import create_task
from mitmproxy.websocket import WebSocketMessage
from wsproto.frame_protocol import Opcode

from connect.gateway.routes import IDLE_SECONDS, UNROUTED
from connect.run.embedding.hooks import Hooks
from connect.run.embedding.layers import GatewayLayer

_REGULAR_MODE = mode_specs.ProxyMode.parse("regular")
_REVERSE_MODE = mode_specs.ProxyMode.parse(f"reverse:http://{UNROUTED[0]}")
_SETTINGS = {
    "body_size_limit": "1g",
    "connection_strategy": "lazy",
    "keep_host_header": True,
    "normalize_outbound_headers": True,
    "proxy_debug": False,
    "rawtcp": False,
    "store_streamed_bodies": False,
    "stream_large_bodies": None,
    "tcp_timeout": IDLE_SECONDS,
    "validate_inbound_headers": True,
}


class EmbeddedProxy:
    def __init__(self, on_fault: Callable[[BaseException], None]) -> None:
        self._on_fault = on_fault
        self._clients: dict[Connection, _Client] = {}
        # A plain snapshot, since `Options` makes a deep copy each time that one is read.
        defaults = {name: option.current() for name, option in Options().items()}
        self._options = cast(Options, SimpleNamespace(**defaults | _SETTINGS))

    async def serve(
        self, listener: socket.socket, addons: Sequence[object], *, forward: bool = False
    ) -> asyncio.Server:
        handle = partial(self._handle, Hooks(addons, self._on_fault), forward)
        return await asyncio.start_server(handle, sock=listener, backlog=socket.SOMAXCONN)

    async def _handle(
        self, hooks: Hooks, forward: bool, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        handler = _Client(reader, writer, self._options, hooks, forward)
        self._clients[handler.client] = handler
        try:
            await handler.handle_client()
        finally:
            del self._clients[handler.client]

    def inject(self, flow: HTTPFlow, to_client: bool, content: bytes) -> None:
        if handler := self._clients.get(flow.client_conn):
            event = WebSocketMessageInjected(flow, WebSocketMessage(Opcode.TEXT, not to_client, content))
            create_task(handler.server_event(event), name="inject", keep_ref=True)


class _Client(LiveConnectionHandler):
    """One connection from the agent, with the connections upstream that it leads to."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, options: Options, hooks: Hooks, forward: bool
    ) -> None:
        super().__init__(reader, writer, options, _REGULAR_MODE if forward else _REVERSE_MODE)
        self._hooks = hooks
        context = self.layer.context
        context.server.address = None if forward else UNROUTED
        mode = HTTPMode.regular if forward else HTTPMode.transparent
        self.layer = cast(layer.Layer, _JoinedWrites(GatewayLayer(context, mode, hooks)))

    async def handle_hook(self, hook: commands.StartHook) -> None:
        await self._hooks.complete(hook)

    def log(self, message: str, level: int = 0, exc_info: Any = None) -> None:
        """mitmproxy's messages can quote headers, so only its crashes are kept."""
        if exc_info and (error := sys.exception() if exc_info is True else exc_info[1]):
            self._hooks.on_fault(error)
            # Its state is now unknown, and the agent would wait for ever.
            if self.client in self.transports:
                self.close_connection(self.client)


class _JoinedWrites:
    """Sends all that one read gives rise to in one write, which wakes the other side once."""

    def __init__(self, child: layer.Layer) -> None:
        self._child = child

    def handle_event(self, event: events.Event) -> Iterator[commands.Command]:
        connection: Connection | None = None
        pieces: list[bytes] = []
        for command in self._child.handle_event(event):
            if type(command) is commands.SendData and command.connection is connection:
                pieces.append(command.data)
                continue
            if connection is not None:
                yield commands.SendData(connection, b"".join(pieces))
            if type(command) is commands.SendData:
                connection, pieces = command.connection, [command.data]
            else:
                connection = None
                yield command
        if connection is not None:
            yield commands.SendData(connection, b"".join(pieces))
