"""mitmproxy's HTTP layer, with the detours that cost most on each call taken out."""

from mitmproxy.connection import ConnectionState, Server
from mitmproxy.flow import Error
from mitmproxy.net.http.http1 import assemble_response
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
            # Any other true value means that a layer below this one has paused for it.
            while command.blocking is True:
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
        connected = yield from self._connect()
        if connected:
            self._parent.last_server = self.context.server
        return connected

    def _connect(self) -> CommandGenerator[bool]:
        """As mitmproxy does it, but an addon may answer a failure in place of mitmproxy's error page."""
        flow = self.flow
        address, tls = (flow.request.host, flow.request.port), flow.request.scheme == "https"
        server, error = yield http.GetHttpConnection(address, tls, flow.server_conn.via)
        if not error:
            self.context.server = flow.server_conn = server
            return True
        flow.error, flow.live = Error(error), False
        yield http.HttpErrorHook(flow)
        if flow.response:
            yield commands.SendData(self.context.client, assemble_response(flow.response))
        code = http.ErrorCode.KILL if flow.response else http.ErrorCode.CONNECT_FAILED
        yield http.SendHttp(http.ResponseProtocolError(self.stream_id, error, code), self.context.client)
        self.client_state = self.server_state = self.state_errored
        yield http.DropStream(self.stream_id)
        return False

    def check_body_size(self, request: bool) -> CommandGenerator[bool]:
        """Replies are streamed, so only a request's size needs a limit."""
        return request and (yield from super().check_body_size(request))
