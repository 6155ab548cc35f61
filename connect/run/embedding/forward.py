"""The forward proxy of `--intercept`. It opens connections to providers, and tunnels all others unread."""

import base64
import hmac
from functools import lru_cache

from mitmproxy.connection import Client
from mitmproxy.http import HTTPFlow, Response
from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy import layers
from mitmproxy.proxy.layer import Layer, NextLayer
from mitmproxy.proxy.layers.http import HTTPMode, _upstream_proxy
from mitmproxy.proxy.tunnel import LayerStack
from mitmproxy.tls import TlsData
from OpenSSL import SSL

from connect.core.errors import PolicyError
from connect.gateway.gateway import Gateway
from connect.gateway.onward import send_to, tunnel_spec
from connect.gateway.routes import PROXY_USER, UNROUTED
from connect.run.authority import Authority
from connect.run.embedding.hooks import Hooks
from connect.run.embedding.layers import GatewayLayer


class ForwardProxy:
    """An addon, which stands before Connect's others."""

    def __init__(self, gateway: Gateway, authority: Authority) -> None:
        self._gateway = gateway
        self._authority = authority
        routes = gateway.locator.routes
        self._gateway_address = ("127.0.0.1", routes.port)
        self._credentials = base64.b64encode(f"{PROXY_USER}:{routes.token}".encode())
        self._tunnels: set[str] = set()
        self._context_for = lru_cache(maxsize=64)(self._new_context)

    def http_connect(self, flow: HTTPFlow) -> None:
        # Refused first, so that a fault here opens nothing.
        flow.response = _who_is_asking()
        if self._is_authorized(flow):
            flow.response = None
            self._tunnels.add(flow.client_conn.id)

    def client_disconnected(self, client: Client) -> None:
        self._tunnels.discard(client.id)

    def next_layer(self, data: NextLayer) -> None:
        context = data.context
        if context.server.address is None:
            return
        host, port = context.server.address
        stack = LayerStack()
        if (host, port) == self._gateway_address or self._gateway.locator.providers.at(host, port):
            if len(data.data_client()) < len(b"GET"):
                return
            if starts_like_tls_record(data.data_client()):
                stack /= layers.ServerTLSLayer(context)
                stack /= layers.ClientTLSLayer(context)
            stack /= GatewayLayer(context, HTTPMode.transparent, _hooks_of(context.layers))
        else:
            if proxy := self._gateway.network.proxy_for("https", host, port):
                context.server.via = tunnel_spec(proxy)
                stack /= _upstream_proxy.HttpUpstreamProxy.make(context, send_connect=True)
            stack /= layers.TCPLayer(context, ignore=True)
        data.layer = stack[0]

    def tls_start_client(self, data: TlsData) -> None:
        # Named for where the tunnel leads, whatever name the client sent.
        if address := data.context.server.address:
            data.ssl_conn = SSL.Connection(self._context_for(address[0].lower().rstrip(".")))
            data.ssl_conn.set_accept_state()

    def tls_failed_client(self, data: TlsData) -> None:
        if address := data.context.server.address:
            reason = "the agent did not accept this run's certificate. It may ignore SSL_CERT_FILE"
            self._gateway.unreachable[f"{address[0]}:{address[1]}"] = reason

    def requestheaders(self, flow: HTTPFlow) -> None:
        request = flow.request
        origin = (request.scheme, request.host, request.port)
        authority = request.host_header or request.host
        try:
            if flow.client_conn.id not in self._tunnels and not self._is_authorized(flow):
                flow.response = _who_is_asking()
                return
            for name in ("proxy-authorization", "proxy-connection"):
                request.headers.pop(name, None)
            is_ours = origin[1:] == self._gateway_address or self._gateway.locate(flow)
        finally:
            # As in reverse mode, a request leads nowhere until it is known where it may go.
            request.data.host, request.data.port = UNROUTED
        if not is_ours:
            try:
                send_to(flow, origin, authority, self._gateway.network)
                request.stream = True
            except PolicyError as error:
                flow.response = Response.make(502, f"Connect: {error}.")

    def responseheaders(self, flow: HTTPFlow) -> None:
        if flow.response and not self._gateway.find(flow):
            flow.response.stream = True

    def websocket_message(self, flow: HTTPFlow) -> None:
        if flow.websocket and not self._gateway.find(flow):
            del flow.websocket.messages[:-1]

    def _is_authorized(self, flow: HTTPFlow) -> bool:
        given = flow.request.headers.get("proxy-authorization", "").partition(" ")[2].strip()
        return hmac.compare_digest(given.encode(errors="replace"), self._credentials)

    def _new_context(self, host: str) -> SSL.Context:
        certificate, key = self._authority.issue(host)
        context = SSL.Context(SSL.TLS_SERVER_METHOD)
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        context.use_certificate(certificate)
        context.use_privatekey(key)
        return context


def _who_is_asking() -> Response:
    return Response.make(407, b"", {"proxy-authenticate": 'Basic realm="Connect"'})


def _hooks_of(stack: list[Layer]) -> Hooks:
    return next(layer.hooks for layer in stack if isinstance(layer, GatewayLayer))
