"""Points a request at its upstream. That is the last step of admitting it: until then it leads nowhere."""

from urllib.parse import urljoin, urlsplit

from mitmproxy.connection import Server
from mitmproxy.http import HTTPFlow
from mitmproxy.proxy.server_hooks import ServerConnectionHookData
from mitmproxy.tls import TlsData

from connect.gateway.gateway import Gateway
from connect.gateway.refusals import INTERNAL_ERROR, UNKNOWN_ROUTE, Refusal
from connect.gateway.routes import UNROUTED, Route

_REPEATING_REDIRECTS = (307, 308)


class ConnectRoute:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway

    def request(self, flow: HTTPFlow) -> None:
        if flow.response or flow.error:
            return
        exchange = self.gateway.open(flow)
        if exchange is None:
            flow.response = UNKNOWN_ROUTE.response("openai")
            return
        if not (exchange.admitted and exchange.watched):
            self.gateway.refuse(flow, INTERNAL_ERROR)
            return
        request, route = flow.request, exchange.route
        if not exchange.is_upgrade and request.headers.pop("upgrade", None):
            # Java's client offers h2c, and a connection that changed protocol could not be read.
            request.headers.pop("connection", None)
            request.headers.pop("http2-settings", None)
        request.path = exchange.path
        request.headers["Host"] = route.authority
        request.data.authority = b""
        request.data.scheme = route.scheme.encode()
        request.data.host, request.data.port = route.host, route.port

    def response(self, flow: HTTPFlow) -> None:
        """Keeps a redirect from leading the agent around the gateway."""
        response = flow.response
        if response is None or not 300 <= response.status_code < 400:
            return
        exchange, location = self.gateway.find(flow), response.headers.get("location")
        if exchange is None or not location:
            return
        route, policy = exchange.route, self.gateway.account.policy
        url = urljoin(flow.request.url, location)
        there = Route.to(route.name, route.kind, url)
        if (there.scheme, there.host, there.port) == (route.scheme, route.host, route.port):
            path = urlsplit(url)._replace(scheme="", netloc="").geturl()
            response.headers["location"] = self.gateway.routes.url_for(route, path)
        elif exchange.number and response.status_code in _REPEATING_REDIRECTS and policy.limits_models:
            reason = (
                f"the upstream redirects it to {there.scheme}://{there.authority}, where it would not be "
                "metered. Use that address in the base URL"
            )
            self.gateway.refuse(flow, Refusal("unmetered_request", reason))

    def server_connect(self, data: ServerConnectionHookData) -> None:
        if data.server.address == UNROUTED:
            data.server.error = "Connect did not admit this request."

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        self._note_unreachable(data.server)

    def tls_failed_server(self, data: TlsData) -> None:
        self._note_unreachable(data.context.server)

    def _note_unreachable(self, server: Server) -> None:
        if server.address and server.error and server.error != "client disconnected":
            self.gateway.unreachable[f"{server.address[0]}:{server.address[1]}"] = server.error
