"""Serves the agent's connections."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, cast

from mitmproxy.connection import Connection
from mitmproxy.options import Options
from mitmproxy.proxy import commands, events, layer, mode_specs
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.server import LiveConnectionHandler

from connect.gateway.routes import UNROUTED
from connect.run.embedding.hooks import Hooks
from connect.run.embedding.layers import GatewayLayer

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
    # The default of ten minutes would cut off a model that thinks for longer.
    "tcp_timeout": 7 * 24 * 3600,
    "validate_inbound_headers": True,
}


class EmbeddedProxy:
    def __init__(self, addons: Sequence[object], on_fault: Callable[[BaseException], None]) -> None:
        self._hooks = Hooks(addons, on_fault)
        # A plain snapshot, since `Options` makes a deep copy each time that one is read.
        defaults = {name: option.current() for name, option in Options().items()}  # type: ignore[no-untyped-call]
        self._options = cast(Options, SimpleNamespace(**defaults | _SETTINGS))

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await _Client(reader, writer, self._options, self._hooks).handle_client()


class _Client(LiveConnectionHandler):
    """One connection from the agent, with the connections upstream that it leads to."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, options: Options, hooks: Hooks
    ) -> None:
        super().__init__(reader, writer, options, _REVERSE_MODE)
        self._hooks = hooks
        context = self.layer.context
        context.server.address = UNROUTED
        self.layer = cast(layer.Layer, _JoinedWrites(GatewayLayer(context, HTTPMode.transparent, hooks)))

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
