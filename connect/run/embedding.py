"""Runs mitmproxy's proxy core and addons inside our process. Its undocumented names are used only here.

There is no `Master`: importing one loads every built-in addon, which costs 250 ms and 20 MB, and it would
run each hook as a task of its own.
"""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, cast

from mitmproxy.connection import Connection
from mitmproxy.options import Options
from mitmproxy.proxy import commands, events, layer, mode_specs, server
from mitmproxy.proxy.layers.http import HttpLayer, HTTPMode

from connect.gateway.routes import UNROUTED

MAX_BODY_SIZE = "1g"
_IDLE_SECONDS = 7 * 24 * 3600
"""mitmproxy's default of ten minutes would cut off a model that thinks for longer."""

_REVERSE_MODE = mode_specs.ProxyMode.parse(f"reverse:http://{UNROUTED[0]}")
# The proxy core reads these, but it is the Proxyserver addon that declares them.
_SERVER_OPTIONS: dict[str, Any] = {
    "body_size_limit": MAX_BODY_SIZE,
    "connection_strategy": "lazy",
    "keep_host_header": True,
    "normalize_outbound_headers": True,
    "proxy_debug": False,
    "store_streamed_bodies": False,
    "stream_large_bodies": None,
    "validate_inbound_headers": True,
}

_Hook = Callable[[Any], Awaitable[None] | None]


class EmbeddedProxy:
    def __init__(self, addons: Sequence[object], on_fault: Callable[[BaseException], None]) -> None:
        self.on_fault = on_fault
        self.options = Options(rawtcp=False, tcp_timeout=_IDLE_SECONDS)
        for name, value in _SERVER_OPTIONS.items():
            self.options.add_option(name, type(value), value, "")
        self._addons = addons
        self._hooks: dict[str, list[_Hook]] = {}

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await _Client(reader, writer, self).handle_client()

    def call(self, hook: commands.StartHook) -> Awaitable[None] | None:
        """Calls each addon in turn. If one has to wait, returns the rest of the work."""
        functions = self._hooks.get(hook.name)
        if functions is None:
            found = (getattr(addon, hook.name, None) for addon in self._addons)
            functions = self._hooks[hook.name] = [function for function in found if function]
        return self._call_each(iter(functions), hook.args()[0]) if functions else None

    def _call_each(self, functions: Iterator[_Hook], subject: object) -> Awaitable[None] | None:
        for function in functions:
            try:
                if (waiting := function(subject)) is not None:
                    return self._call_after(waiting, functions, subject)
            except Exception as error:
                self.on_fault(error)
        return None

    async def _call_after(self, waiting: Awaitable[None], functions: Iterator[_Hook], subject: object) -> None:
        try:
            await waiting
        except Exception as error:
            self.on_fault(error)
        if (rest := self._call_each(functions, subject)) is not None:
            await rest


class _Client(server.LiveConnectionHandler):
    """One connection from the agent, with the connections upstream that it leads to."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, proxy: EmbeddedProxy) -> None:
        super().__init__(reader, writer, proxy.options, _REVERSE_MODE)
        self._proxy = proxy
        context = self.layer.context
        context.server.address = UNROUTED
        self._top = _InlineHooks(HttpLayer(context, HTTPMode.transparent), proxy)
        self.layer = cast(layer.Layer, self._top)

    async def handle_hook(self, hook: commands.StartHook) -> None:
        waiting = self._top.waiting.pop(hook, None) or self._proxy.call(hook)
        if waiting is not None:
            await waiting

    def log(self, message: str, level: int = 0, exc_info: Any = None) -> None:
        """mitmproxy's messages can quote headers, so only its crashes are kept."""
        if exc_info and (error := sys.exception() if exc_info is True else exc_info[1]):
            self._proxy.on_fault(error)
            # Its state is now unknown, and the agent would wait for ever.
            self.close_connection(self.client)


class _InlineHooks:
    """Answers hooks on the spot, and joins what one read causes to be sent into one write."""

    def __init__(self, child: layer.Layer, proxy: EmbeddedProxy) -> None:
        self.waiting: dict[commands.StartHook, Awaitable[None]] = {}
        self._child = child
        self._proxy = proxy

    def handle_event(self, event: events.Event) -> Iterator[commands.Command]:
        unsent: dict[Connection, list[bytes]] = {}
        queue = deque([event])
        while queue:
            for command in self._child.handle_event(queue.popleft()):
                if isinstance(command, commands.SendData):
                    unsent.setdefault(command.connection, []).append(command.data)
                elif isinstance(command, commands.StartHook):
                    if (waiting := self._proxy.call(command)) is not None:
                        self.waiting[command] = waiting
                        yield command
                    elif command.blocking:
                        queue.append(events.HookCompleted(command))
                elif not isinstance(command, commands.Log):
                    yield from _writes(unsent)
                    yield command
        yield from _writes(unsent)


def _writes(unsent: dict[Connection, list[bytes]]) -> list[commands.SendData]:
    writes = [commands.SendData(connection, b"".join(pieces)) for connection, pieces in unsent.items()]
    unsent.clear()
    return writes
