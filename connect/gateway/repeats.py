"""Notices an agent that goes round in a circle. Only hashes are kept, and only in memory."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from connect.gateway.exchange import Exchange

_MAX_MODELS = 256


@dataclass(slots=True)
class _Streaks:
    request: int | None = None
    request_count: int = 0
    answered: float = 0.0
    tools: dict[int, int] = field(default_factory=dict)


class Repeats:
    def __init__(self) -> None:
        # By model, so that a side call to another, for a title say, does not break a streak.
        self._streaks: dict[str | None, _Streaks] = {}

    def note(self, exchange: Exchange, allowed: int) -> str | None:
        """Takes in a call that was answered. Says what has now been repeated `allowed` times, if anything."""
        asked = exchange.tools.take() if exchange.tools else []
        if asked is None:
            return None
        if len(self._streaks) > _MAX_MODELS:
            self._streaks.clear()
        streaks = self._streaks.setdefault(exchange.request.model, _Streaks())
        # A call that was sent before the last one was answered is a parallel sample, and no step of a loop.
        if exchange.started_clock < streaks.answered:
            return None
        streaks.answered = time.monotonic()
        request = hash((exchange.path, exchange.request.body))
        streaks.request_count = streaks.request_count + 1 if request == streaks.request else 1
        streaks.request = request
        names = {hash((name, _canonical(arguments))): name for name, arguments in asked}
        streaks.tools = {call: streaks.tools.get(call, 0) + 1 for call in names}
        for call, times in streaks.tools.items():
            if times >= allowed:
                return f"the model asked for {names[call][:80]} with the same arguments {times} times running"
        if streaks.request_count >= allowed:
            return f"the agent sent the same request {streaks.request_count} times running"
        return None


def _canonical(pieces: list[Any]) -> str:
    text = "".join(piece if isinstance(piece, str) else json.dumps(piece) for piece in pieces)
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text or "{}"), sort_keys=True)
    return text
