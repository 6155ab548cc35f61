"""What has been used, against what is allowed."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from connect.core.durations import format_duration
from connect.core.policy import Policy
from connect.core.text import dollars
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

    def used(self, limit: str) -> int | Decimal:
        match limit:
            case "max_model_calls":
                return self.model_calls
            case "max_cost_usd":
                return self.priced_cost_usd
            case "max_total_tokens":
                return self.usage.total_tokens
            case "max_input_tokens":
                return self.usage.input_tokens
            case "max_output_tokens":
                return self.usage.output_tokens
        raise KeyError(limit)


@dataclass(frozen=True, slots=True)
class Breach:
    limit: str
    allowed: Any
    used: Any

    def __str__(self) -> str:
        allowed, used = format_amount(self.limit, self.allowed), format_amount(self.limit, self.used)
        return f"the {self.limit} limit of {allowed} was reached ({used} used)"


def format_amount(limit: str, amount: Any) -> str:
    if limit == "max_runtime":
        return format_duration(amount)
    return dollars(amount) if limit == "max_cost_usd" else str(amount)


class Budget:
    """One run's limits. It lives in memory, so that a full disk cannot switch a limit off."""

    def __init__(self, policy: Policy, totals: Totals) -> None:
        self._limits = [(name, value) for name, value in policy.limits.items() if name != "max_runtime"]
        self._totals = totals

    def exhausted(self) -> Breach | None:
        """The limit that leaves no room for another call."""
        for name, allowed in self._limits:
            if (used := self._totals.used(name)) >= allowed:
                return Breach(name, allowed, used)
        return None

    def overspent(self) -> Breach | None:
        """The limit that has been passed. An agent that uses exactly its limit may finish."""
        for name, allowed in self._limits:
            if (used := self._totals.used(name)) > allowed:
                return Breach(name, allowed, used)
        return None
