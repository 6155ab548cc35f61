"""What the readers of every API's replies have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import ClassVar

from connect.core.policy import MAX_AMOUNT
from connect.core.records import Json
from connect.core.usage import Billing, Reading, Usage
from connect.gateway.estimate import OutputEstimate
from connect.gateway.wire_json import Fields, name, part

_TICKS_IN_A_DOLLAR = 10**10


class Reader(ABC):
    """Is shown one reply's documents or events, in order."""

    fields: ClassVar[Fields]
    markers: ClassVar[tuple[bytes, ...]]
    """An event of a stream is parsed only if it holds one of these."""
    streamed_text: ClassVar[re.Pattern[bytes]]
    whole_text: ClassVar[re.Pattern[bytes]]
    generates: ClassVar[bool] = True

    def __init__(self) -> None:
        self.model: str | None = None
        self.output = OutputEstimate()
        self.reported: Json = {}
        self.tier: str | None = None
        self.final = False
        """The reported usage covers the whole reply."""
        self.ended = False
        """The provider has said that nothing follows."""

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    def extras(self) -> tuple[tuple[str | None, Usage], ...]:
        return ()

    def billing(self) -> Billing:
        reported = self.reported
        tier = self.tier or name(reported, "service_tier") or name(reported, "serviceTier")
        return Billing(reported_cost(reported), tier, name(reported, "speed"))

    def reading(self, estimate_input: Callable[[], int]) -> Reading:
        """Missing is not zero: what the provider left out is estimated, and the reading says so."""
        usage, extras, estimated = self.usage(), self.extras(), not self.final
        if not usage.input_tokens and not (extras and self.final):
            usage, estimated = replace(usage, input_tokens=estimate_input()), True
        if self.generates and (not self.final or (not usage.output_tokens and self.output.tokens and not extras)):
            usage, estimated = (
                replace(usage, output_tokens=max(usage.output_tokens, self.output.tokens)),
                True,
            )
        return Reading(usage, self.model, estimated, extras, self.billing)


def reported_cost(usage: Json) -> Decimal | None:
    """As xAI, Perplexity and OpenRouter give it."""
    if (ticks := _dollars(usage, "cost_in_usd_ticks")) is not None:
        return ticks / _TICKS_IN_A_DOLLAR
    cost = _dollars(part(usage, "cost"), "total_cost") or _dollars(usage, "cost")
    if cost is not None and (usage.get("is_byok") or not cost):
        # With the user's own key, `cost` is only OpenRouter's fee.
        cost += _dollars(part(usage, "cost_details"), "upstream_inference_cost") or 0
    return cost


def _dollars(holder: Json, key: str) -> Decimal | None:
    value = holder.get(key)
    return Decimal(f"{value:.12g}") if type(value) in (int, float) and 0 <= value < MAX_AMOUNT else None  # type: ignore[operator]
