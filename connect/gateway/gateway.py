"""What the addons of one proxy share."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from mitmproxy.http import HTTPFlow
from mitmproxy.websocket import WebSocketMessage

from connect.core.records import Outcome
from connect.gateway.account import Account
from connect.gateway.conversation import Conversation, Turn
from connect.gateway.exchange import Exchange
from connect.gateway.locator import Locator
from connect.gateway.network import Network
from connect.gateway.refusals import INTERNAL_ERROR, LOST_COUNT, Refusal
from connect.gateway.request import read_request
from connect.gateway.usage_option import UsageOption

Inject = Callable[[HTTPFlow, bool, bytes], None]
"""Sends a WebSocket message on a flow, to the client or else to the server."""


@dataclass(slots=True)
class _Socket:
    conversation: Conversation
    message: WebSocketMessage | None = None
    turn: Turn | None = None


class Gateway:
    shares_proxy = False
    """Other people's addons see these flows too."""

    def __init__(
        self, locator: Locator, account: Account, network: Network, on_fault: Callable[[BaseException], None]
    ) -> None:
        self.locator = locator
        self.account = account
        self.network = network
        self.on_fault = on_fault
        self.usage_option = UsageOption()
        self.inject: Inject = lambda *_: None
        self.idle = asyncio.Event()
        """Set while no model call is being answered."""
        self.idle.set()
        self.unreachable: dict[str, str] = {}
        """Why an upstream could not be reached, by its host."""
        self._answering: set[Exchange] = set()
        # Not in `flow.metadata`, which mitmproxy copies and writes to flow files.
        self._exchanges: WeakKeyDictionary[HTTPFlow, Exchange] = WeakKeyDictionary()
        self._sockets: WeakKeyDictionary[HTTPFlow, _Socket] = WeakKeyDictionary()

    def find(self, flow: HTTPFlow) -> Exchange | None:
        return self._exchanges.get(flow)

    def locate(self, flow: HTTPFlow) -> Exchange | None:
        """The exchange for a request whose headers have come. `None` if it is not for a provider."""
        exchange = self._exchanges.get(flow)
        if exchange is None and (exchange := self.locator.locate(flow)):
            self._exchanges[flow] = exchange
        return exchange

    def open(self, flow: HTTPFlow) -> Exchange | None:
        """The same for a complete request, whose body is read once for all addons."""
        exchange = self.locate(flow)
        if exchange and not exchange.opened:
            if not exchange.endpoint.free:
                exchange.request = read_request(
                    exchange.endpoint.path,
                    flow.request.raw_content or b"",
                    flow.request.headers.get("content-encoding", ""),
                    has_advisors=exchange.endpoint.kind == "anthropic",
                )
            exchange.opened = True
        return exchange

    def conversation(self, flow: HTTPFlow) -> Conversation | None:
        handshake = self.find(flow)
        if handshake is None or not handshake.endpoint.carries_turns:
            return None
        if flow not in self._sockets:
            self._sockets[flow] = _Socket(Conversation(handshake))
        return self._sockets[flow].conversation

    def open_turn(self, flow: HTTPFlow) -> Turn | None:
        """The turn that the newest WebSocket message asks for, if it is the agent's and is still on its way."""
        message = newest_message(flow)
        if not message.from_client or message.dropped or not (conversation := self.conversation(flow)):
            return None
        socket = self._sockets[flow]
        if socket.message is not message:
            socket.turn, socket.message = conversation.turn_for(message.content), message
        return socket.turn

    def turns(self, flow: HTTPFlow) -> list[Exchange]:
        """A WebSocket's unanswered turns, and the one that its newest message asked for, even if refused."""
        if (socket := self._sockets.get(flow)) is None:
            return []
        newest = [socket.turn.exchange] if socket.turn and socket.message is newest_message(flow) else []
        return [*socket.conversation.unanswered(), *newest]

    def refuse(self, flow: HTTPFlow, refusal: Refusal) -> None:
        exchange = self.find(flow)
        flow.response = refusal.response(exchange.endpoint.kind if exchange else "openai")
        if exchange:
            exchange.refusal = refusal
        self.account.refused(refusal)

    def refuse_turn(self, flow: HTTPFlow, turn: Turn | None, refusal: Refusal) -> None:
        newest_message(flow).dropped = True
        if turn is None:
            turn = Turn(self._exchanges[flow])
        turn.exchange.refusal = refusal
        self.inject(flow, True, json.dumps(turn.refusal_event(refusal)).encode())
        self.account.refused(refusal)

    def fail_closed(self, flow: HTTPFlow, error: Exception) -> None:
        if flow.websocket:
            self.refuse_turn(flow, None, INTERNAL_ERROR)
        else:
            self.refuse(flow, INTERNAL_ERROR)
        self.on_fault(error)

    def admit(self, exchange: Exchange) -> Refusal | None:
        return self.account.admit(exchange)

    def unchecked(self, exchange: Exchange) -> Refusal | None:
        """Why a request may not go on to be metered and routed, if the limits addon has not passed it."""
        return None if exchange.admitted else INTERNAL_ERROR

    def begin(self, exchange: Exchange) -> None:
        self.account.begin(exchange)
        if exchange.number:
            self._answering.add(exchange)
            self.idle.clear()

    def settle(self, exchange: Exchange, outcome: Outcome | None = None, *, sent: bool = True) -> None:
        succeeded = exchange.status is not None and exchange.status < 300
        try:
            self.account.settle(exchange, outcome or ("completed" if succeeded else "failed"), sent=sent)
        except Exception as error:
            self.lose_count(error)

    def answered(self, exchange: Exchange) -> None:
        self._answering.discard(exchange)
        if not self._answering:
            self.idle.set()

    def lose_count(self, error: Exception) -> None:
        """After a fault in metering the totals may be too low, so no limit on them can be kept."""
        if self.account.policy.limits.keys() - {"max_runtime", "max_model_calls"}:
            self.account.close(LOST_COUNT)
        self.on_fault(error)


def newest_message(flow: HTTPFlow) -> WebSocketMessage:
    if flow.websocket is None:
        raise ValueError("not a WebSocket")
    return flow.websocket.messages[-1]
