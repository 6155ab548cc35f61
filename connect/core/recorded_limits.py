"""The limits that a run's record says it had."""

from decimal import Decimal

from connect.core.budget import Standing, standings
from connect.core.durations import parse_duration
from connect.core.limits import MEASURES, Amount, Limit, Period, Scope
from connect.core.records import Json, RunRecord
from connect.core.text import camel_case


def recorded_budgets(run: RunRecord) -> list[Limit]:
    daily: Json = {"period": "day", "maxCostUsd": run.limits.get("maxDailyCostUsd")}
    budgets: list[Json] = [*run.limits.get("budgets", ()), daily]
    return [limit for each in budgets for limit in _limits(each, each["period"], each.get("scope", "agent"))]


def own_standings(run: RunRecord, now: float) -> list[Standing]:
    """How a live run stands against the limits that are its alone."""
    found = standings(_limits(run.limits), run.totals.amount, Amount())
    if runtime := run.limits.get("maxRuntime"):
        elapsed = max(0, int(now - run.started_at))
        found.append(Standing(Limit("max_runtime", parse_duration(runtime)), elapsed))
    return found


def _limits(amounts: Json, period: Period | None = None, scope: Scope = "agent") -> list[Limit]:
    return [
        Limit(measure, Decimal(str(allowed)) if measure == "max_cost_usd" else allowed, period, scope)
        for measure in MEASURES
        if (allowed := amounts.get(camel_case(measure))) is not None
    ]
