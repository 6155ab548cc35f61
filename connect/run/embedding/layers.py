"""mitmproxy's HTTP layer, with the detours that cost most on each call taken out."""

from mitmproxy.connection import ConnectionState, Server
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http
from mitmproxy.proxy.layers.http import HttpLayer, HTTPMode, HttpStream

from connect.run.embedding.headers import IndexedHeaders
from connect.run.embedding.hooks import Hooks


class GatewayLayer(HttpLayer):
    def __init__(self, context: Context, mode: HTTPMode, hooks: Hooks) -> None:
        super().__init__(context, mode)
        self.hooks = hooks
        self.last_server: Server | None = None

    def make_stream(self, stream_id: int) -> CommandGenerator[None]:
        # `Context.fork` builds a server connection, with a new UUID, only to throw it away.
        context = object.__new__(Context)
        context.__dict__.update(self.context.__dict__, layers=self.context.layers.copy())
        self.streams[stream_id] = _Stream(context, stream_id, self)
        yield from ()


class _Stream(HttpStream):
    """Pauses only when there is something to wait for."""

    def __init__(self, context: Context, stream_id: int, parent: GatewayLayer) -> None:
        super().__init__(context, stream_id)
        self.mode = parent.mode
        self.client_state = self.state_wait_for_request_headers
        self._parent = parent

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        match event:
            case http.ResponseData() | http.ResponseEndOfMessage():
                steps = self.server_state(event)
            case http.RequestData() | http.RequestEndOfMessage():
                steps = self.client_state(event)
            case http.RequestHeaders(request=message) | http.ResponseHeaders(response=message):
                message.data.headers = IndexedHeaders(message.data.headers.fields)
                steps = super()._handle_event(event)
            case _:
                steps = super()._handle_event(event)
        for command in steps:
            while command.blocking:
                try:
                    answered = isinstance(command, commands.StartHook) and self._parent.hooks.try_now(command)
                    command = steps.send(None if answered else (yield command))
                except StopIteration:
                    return
            if type(command) is not commands.Log:
                yield command

    def make_server_connection(self) -> CommandGenerator[bool]:
        server, request = self._parent.last_server, self.flow.request.data
        wanted = ((request.host, request.port), request.scheme == b"https", self.flow.server_conn.via)
        if server and server.state is ConnectionState.OPEN and (server.address, server.tls, server.via) == wanted:
            self.context.server = self.flow.server_conn = server
            return True
        connected = yield from super().make_server_connection()
        # HTTP/2 has several requests at once, and mitmproxy must choose a connection for each.
        if connected and self.context.client.alpn != b"h2":
            self._parent.last_server = self.context.server
        return connected

    def check_body_size(self, request: bool) -> CommandGenerator[bool]:
        """Replies are streamed, so only a request's size needs a limit."""
        return request and (yield from super().check_body_size(request))
