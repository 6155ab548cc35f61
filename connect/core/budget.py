"""What has been used and what is held, against what is allowed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from connect.core.limits import WARNING_SHARE, Amount, Breach, Limit
from connect.core.usage import Usage


@dataclass(slots=True)
class Totals:
    model_calls: int = 0
    estimated_calls: int = 0
    unpriced_calls: int = 0
    usage: Usage = field(default_factory=Usage)
    priced_cost_usd: Decimal = Decimal(0)

    def add(self, usage: Usage, cost_usd: Decimal | None, *, estimated: bool) -> None:
        self.usage += usage
        self.estimated_calls += estimated
        if cost_usd is None:
            self.unpriced_calls += 1
        else:
            self.priced_cost_usd += cost_usd

    @property
    def amount(self) -> Amount:
        """Calls count from when they are admitted, and the rest from when they are settled."""
        return Amount(self.model_calls, self.usage.input_tokens, self.usage.output_tokens, self.priced_cost_usd)


class Standing(NamedTuple):
    """How one limit stands. Spent and held are kept apart: only spending can refuse a call."""

    limit: Limit
    spent: int | Decimal
    held: int | Decimal = 0
    resets_on: date | None = None

    @property
    def breach(self) -> Breach:
        return Breach(self.limit, self.spent, self.resets_on)

    @property
    def is_nearly_spent(self) -> bool:
        return bool(0 < self.spent >= WARNING_SHARE * self.limit.allowed)


def standings(limits: Iterable[Limit], spent: Amount, held: Amount, resets_on: date | None = None) -> list[Standing]:
    return [Standing(limit, spent.of(limit.measure), held.of(limit.measure), resets_on) for limit in limits]


def exhausted(standing: list[Standing]) -> Breach | None:
    """The limit that leaves nothing for another call; of several, the one that resets last."""
    reached = [each for each in standing if each.spent >= each.limit.allowed]
    return max(reached, key=lambda each: each.resets_on or date.max).breach if reached else None


def overspent(standing: list[Standing]) -> Breach | None:
    """The limit that has been passed. An agent that uses exactly its limit may finish."""
    return next((each.breach for each in standing if each.spent > each.limit.allowed), None)


def is_crowded(standing: list[Standing]) -> bool:
    """Whether the calls in flight could use all that is left, so that another has to wait for them.

    A call's own hold does not count against it. So none is kept out while budget remains, and a limit is
    passed by the last call admitted alone.
    """
    return any(each.spent + each.held >= each.limit.allowed for each in standing)
