"""A limit on what calls use, for one run or across runs."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from connect.core.durations import format_duration
from connect.core.text import dollars

Period = Literal["day", "week", "month"]
Scope = Literal["agent", "all"]

MEASURES = ("max_model_calls", "max_cost_usd", "max_total_tokens", "max_input_tokens", "max_output_tokens")
WARNING_SHARE = Decimal("0.8")
_ADJECTIVES = {"day": "daily", "week": "weekly", "month": "monthly"}


class Amount(NamedTuple):
    """What calls have used, or may yet use."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: Decimal = Decimal(0)

    def plus(self, other: "Amount", times: int = 1) -> "Amount":
        return Amount(
            self.calls + times * other.calls,
            self.input_tokens + times * other.input_tokens,
            self.output_tokens + times * other.output_tokens,
            self.cost_usd + times * other.cost_usd,
        )

    def of(self, measure: str) -> int | Decimal:
        match measure:
            case "max_cost_usd":
                return self.cost_usd
            case "max_total_tokens":
                return self.input_tokens + self.output_tokens
            case "max_model_calls":
                return self.calls
            case "max_input_tokens":
                return self.input_tokens
            case "max_output_tokens":
                return self.output_tokens
        raise KeyError(measure)


@dataclass(frozen=True, slots=True)
class Limit:
    measure: str
    allowed: Any
    period: Period | None = None
    """`None` for a limit on one run."""
    scope: Scope = "agent"

    @property
    def name(self) -> str:
        """As in `max_daily_cost_usd`. It is also the error code."""
        return self.measure if self.period is None else self.measure.replace("_", f"_{_ADJECTIVES[self.period]}_", 1)

    def format(self, amount: Any) -> str:
        if self.measure == "max_runtime":
            return format_duration(amount)
        return dollars(amount) if self.measure == "max_cost_usd" else str(amount)

    def __str__(self) -> str:
        whose = " for all agents" if self.scope == "all" else ""
        return f"the {self.name} limit of {self.format(self.allowed)}{whose}"


@dataclass(frozen=True, slots=True)
class Breach:
    limit: Limit
    used: Any
    resets_on: date | None = None

    def __str__(self) -> str:
        used = "" if self.limit.measure == "max_runtime" else f" ({self.limit.format(self.used)} used)"
        if self.limit.measure == "max_repeats":
            used = f": {self.used}"
        resets = ""
        if self.resets_on:
            moment = datetime.combine(self.resets_on, time())
            wait = format_duration(max(60, round(moment.timestamp() - datetime.now().timestamp()) // 60 * 60))
            resets = f". It resets at {moment:%Y-%m-%d %H:%M}, in {wait}"
        return f"{self.limit} was reached{used}{resets}"


def window(period: Period, today: date) -> tuple[date, date]:
    """The first day of the period that holds `today`, and of the next. A week starts on Monday."""
    match period:
        case "day":
            return today, today + timedelta(days=1)
        case "week":
            monday = today - timedelta(days=today.weekday())
            return monday, monday + timedelta(days=7)
        case "month":
            first = today.replace(day=1)
            return first, (first + timedelta(days=31)).replace(day=1)
