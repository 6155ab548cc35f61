"""Refuses the requests that the policy does not allow."""

from mitmproxy import ctx
from mitmproxy.http import HTTPFlow
from mitmproxy.net.http.http1 import expected_http_body_size
from mitmproxy.utils.human import parse_size

from connect.gateway.addon import Addon
from connect.gateway.standalone import logger


class ConnectLimits(Addon):
    """Each hook catches every exception, because mitmproxy would log it and send the request on."""

    def requestheaders(self, flow: HTTPFlow) -> None:
        """A request that is streamed is on its way before it can be refused."""
        if not self.gateway.shares_proxy or not (exchange := self.gateway.locate(flow)) or exchange.endpoint.free:
            return
        flow.request.stream = False
        threshold, size = parse_size(ctx.options.stream_large_bodies), expected_http_body_size(flow.request)
        if threshold is not None and (size is None or not 0 <= size <= threshold):
            logger.warning("Connect cannot check a request that stream_large_bodies may stream. Raise that option.")
            flow.kill()

    def request(self, flow: HTTPFlow) -> None:
        if flow.response or flow.error:
            return
        try:
            if exchange := self.gateway.open(flow):
                if refusal := self.gateway.admit(exchange):
                    self.gateway.refuse(flow, refusal)
                else:
                    exchange.admitted = True
        except Exception as error:
            self.gateway.fail_closed(flow, error)

    def websocket_message(self, flow: HTTPFlow) -> None:
        try:
            if turn := self.gateway.open_turn(flow):
                if refusal := self.gateway.admit(turn.exchange):
                    self.gateway.refuse_turn(flow, turn, refusal)
                else:
                    turn.exchange.admitted = True
        except Exception as error:
            self.gateway.fail_closed(flow, error)


addons = [ConnectLimits()]
