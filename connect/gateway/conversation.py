"""Responses over one WebSocket, where each turn is a model call.

Turns with the same `stream_id` form a lane and are answered in order. A `response.steer` starts a successor
with no `response.create` of its own.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from connect.core.records import Json
from connect.gateway.exchange import Exchange
from connect.gateway.openai import LAST_EVENTS, ResponsesReader
from connect.gateway.refusals import Refusal
from connect.gateway.reply import ReplyMeter
from connect.gateway.request import ModelRequest, read_request
from connect.gateway.wire_json import Fields, count, name, part

_CLIENT_FIELDS = Fields("type", "stream_id", "generate", "previous_response_id")
_SERVER_FIELDS = Fields("type", "stream_id", "status", "response")
_MAX_IDLE_LANES = 256


@dataclass(slots=True, eq=False)
class Turn:
    exchange: Exchange
    lane: str | None = None
    steers: str | None = None
    """The id of the response that it is to follow, if it is a steer."""
    expects_reply: bool = True
    started: bool = False

    def refusal_event(self, refusal: Refusal) -> Json:
        # Codex shows a 400 and stops. On any other status it retries, and then falls back to HTTP.
        lane = {} if self.lane is None else {"stream_id": self.lane}
        return {"type": "error", "status": 400, **refusal.body_for("openai"), **lane}


@dataclass(slots=True)
class _Lane:
    turns: deque[Turn] = field(default_factory=deque)
    model: str | None = None
    response_id: str | None = None


class Conversation:
    def __init__(self, handshake: Exchange) -> None:
        self._handshake = handshake
        self._lanes: dict[str | None, _Lane] = {}

    def turn_for(self, message: bytes) -> Turn:
        """What a message from the agent asks for. Nothing changes until it has been `sent`."""
        fields = _CLIENT_FIELDS.read(message)
        fields = fields if type(fields) is dict else {}
        lane, follows = name(fields, "stream_id"), name(fields, "previous_response_id")
        match fields.get("type"):
            case "response.create" if fields.get("generate") is False:
                # Codex's prewarm.
                return Turn(self._exchange(ModelRequest(), free=True), lane)
            case "response.create":
                request = read_request(self._handshake.endpoint.path, message, "", has_advisors=False)
                return Turn(self._exchange(request), lane)
            case "response.steer":
                lane = next((key for key, known in self._lanes.items() if known.response_id == follows), None)
                known = self._lanes.get(lane) or _Lane()
                # Several steers of one response share its successor.
                if any(turn.steers and not turn.started for turn in known.turns):
                    return Turn(self._exchange(ModelRequest(), free=True), lane, expects_reply=False)
                return Turn(self._exchange(ModelRequest(message, model=known.model)), lane, follows or "?")
            case "response.cancel":
                return Turn(self._exchange(ModelRequest(), free=True), lane, expects_reply=False)
        return Turn(self._exchange(ModelRequest(message), metered=False), lane, expects_reply=False)

    def sent(self, turn: Turn) -> None:
        if turn.expects_reply:
            lane = self._lane(turn.lane)
            lane.turns.append(turn)
            lane.model = turn.exchange.request.model or lane.model

    def receive(self, message: bytes, begin: Callable[[Exchange], None]) -> Exchange | None:
        """Reads a message from the provider, and returns the exchange that it ends, if any."""
        fields = _SERVER_FIELDS.read(message)
        if type(fields) is not dict:
            return None
        kind, lane = fields.get("type"), self._lane(name(fields, "stream_id"))
        if kind in ("error", "response.steer.failed", "response.steer.pending"):
            return _turned_down(lane, steer=kind != "error", status=count(fields, "status") or 400)
        if not lane.turns:
            if kind != "response.created" and kind not in LAST_EVENTS:
                return None
            # Nothing that we saw asked for this response, but it will be billed.
            lane.turns.append(Turn(self._exchange(ModelRequest(model=lane.model))))
            begin(lane.turns[0].exchange)
        turn = lane.turns[0]
        exchange, turn.started = turn.exchange, True
        lane.response_id = name(part(fields, "response"), "id") or lane.response_id
        if exchange.meter is None:
            exchange.meter, exchange.status = ReplyMeter(ResponsesReader()), 200
        exchange.meter.feed_message(message)
        return lane.turns.popleft().exchange if kind in LAST_EVENTS else None

    def unanswered(self) -> list[Exchange]:
        return [turn.exchange for lane in self._lanes.values() for turn in lane.turns]

    def close(self) -> list[Exchange]:
        """The exchanges that were cut off."""
        cut_off, self._lanes = self.unanswered(), {}
        return cut_off

    def _lane(self, key: str | None) -> _Lane:
        if key not in self._lanes:
            idle = [known for known, lane in self._lanes.items() if not lane.turns]
            for known in idle[:-_MAX_IDLE_LANES]:
                del self._lanes[known]
            self._lanes[key] = _Lane()
        return self._lanes[key]

    def _exchange(self, request: ModelRequest, *, free: bool = False, metered: bool = True) -> Exchange:
        handshake = self._handshake
        reader = ResponsesReader if metered and not free else None
        endpoint = replace(handshake.endpoint, reader=reader, free=free, upgrades=False, carries_turns=False)
        return Exchange(handshake.route, handshake.path, endpoint, replace(request, streams=True))


def _turned_down(lane: _Lane, *, steer: bool, status: int) -> Exchange | None:
    """An error answers the oldest turn that has not started, or else cuts off the one that has."""
    waiting = (turn for turn in lane.turns if not turn.started and bool(turn.steers) == steer)
    if turn := next(waiting, None):
        turn.exchange.status = status
    elif steer or not lane.turns:
        return None
    else:
        turn = lane.turns[0]
    lane.turns.remove(turn)
    return turn.exchange
