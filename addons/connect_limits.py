"""Refuses the requests that the policy does not allow."""

from mitmproxy.http import HTTPFlow

from connect.gateway.gateway import Gateway
from connect.gateway.refusals import Refusal


class ConnectLimits:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway

    def request(self, flow: HTTPFlow) -> None:
        if flow.response or flow.error:
            return None
        try:
            exchange = self.gateway.open(flow)
            if exchange is None:
                return None
            if exchange.route.closed:
                return self.gateway.refuse(flow, Refusal("ambiguous_upstream", exchange.route.closed))
            if refusal := self.gateway.account.admit(exchange):
                return self.gateway.refuse(flow, refusal)
            exchange.admitted = True
        except Exception as error:
            # mitmproxy would log it and send the request on.
            self.gateway.fail_closed(flow, error)
