"""What the addons of one proxy share."""

import asyncio
from collections.abc import Callable
from weakref import WeakKeyDictionary

from mitmproxy.http import HTTPFlow

from connect.gateway.account import Account
from connect.gateway.endpoints import classify
from connect.gateway.exchange import Exchange
from connect.gateway.refusals import INTERNAL_ERROR, LOST_COUNT, Refusal
from connect.gateway.request import read_request
from connect.gateway.routes import Routes


class Gateway:
    def __init__(self, routes: Routes, account: Account, on_fault: Callable[[BaseException], None]) -> None:
        self.routes = routes
        self.account = account
        self.on_fault = on_fault
        self.idle = asyncio.Event()
        """Set while no model call is being answered."""
        self.idle.set()
        self.unreachable: dict[str, str] = {}
        """Why an upstream could not be reached, by its host."""
        self._answering: set[Exchange] = set()
        # Not in `flow.metadata`, which mitmproxy copies and writes to flow files.
        self._exchanges: WeakKeyDictionary[HTTPFlow, Exchange] = WeakKeyDictionary()

    def open(self, flow: HTTPFlow) -> Exchange | None:
        """The exchange for a complete request, read once for all addons. `None` if it is not for a provider."""
        if exchange := self._exchanges.get(flow):
            return exchange
        request = flow.request
        resolved = self.routes.resolve(request.path)
        if resolved is None:
            return None
        route, path = resolved
        endpoint = classify(request.method, path, route.kind)
        headers = {name.lower(): value for name, value in request.headers.fields}
        exchange = Exchange(route, path, endpoint, is_upgrade=b"websocket" in headers.get(b"upgrade", b"").lower())
        if not endpoint.free:
            exchange.request = read_request(
                endpoint.path,
                request.raw_content or b"",
                headers.get(b"content-encoding", b"").decode("latin-1"),
                has_advisors=endpoint.kind == "anthropic",
            )
        self._exchanges[flow] = exchange
        return exchange

    def find(self, flow: HTTPFlow) -> Exchange | None:
        return self._exchanges.get(flow)

    def refuse(self, flow: HTTPFlow, refusal: Refusal) -> None:
        exchange = self.find(flow)
        flow.response = refusal.response(exchange.endpoint.kind if exchange else "openai")
        self.account.refused(refusal)

    def fail_closed(self, flow: HTTPFlow, error: Exception) -> None:
        self.refuse(flow, INTERNAL_ERROR)
        self.on_fault(error)

    def lose_count(self, error: Exception) -> None:
        """After a fault in metering the totals may be too low, so no limit on them can be kept."""
        if self.account.policy.limits.keys() - {"max_runtime", "max_model_calls"}:
            self.account.close(LOST_COUNT)
        self.on_fault(error)

    def answering(self, exchange: Exchange) -> None:
        self._answering.add(exchange)
        self.idle.clear()

    def answered(self, exchange: Exchange) -> None:
        self._answering.discard(exchange)
        if not self._answering:
            self.idle.set()
