"""What list prices, holds, warnings, pausing, the check for loops and a budget add to a run with one plain limit."""

from functools import partial

from . import rounds
from .gateway import client, traffic
from .gateway.connect_run import PRICE
from .gateway.field import DIRECT, open_field
from .report import Goal, Row, Table

PEERS = ()
SCENARIOS = ("budgets",)
ROUNDS = 15

PLAIN, EVERYTHING, BUDGET = "One plain limit", "All on", "All on, and a budget"
_PLAIN = {"maxTotalTokens": 10**12, "prices": {f"{traffic.MODEL}*": PRICE}}
_EVERYTHING = {
    "maxTotalTokens": 10**12,
    "maxCostUsd": 100_000,
    "maxRepeats": 10**9,
    "priceCatalog": True,
    "onLimit": "pause",
}
_BUDGETS = [{"period": "day", "maxCostUsd": 100_000}, {"period": "month", "scope": "all", "maxTotalTokens": 10**12}]
_NOTIFY = ["--notify", "true"]
COLUMNS = [
    (PLAIN, [], _PLAIN),
    (EVERYTHING, _NOTIFY, _EVERYTHING),
    (BUDGET, _NOTIFY, {**_EVERYTHING, "budgets": _BUDGETS}),
]


async def _durations(target, call, calls):
    return [reply.total_ms for reply in await client.one_by_one(target, call, calls=calls, seconds=1)]


def measure(scenarios, peer_names, options, scratch):
    sizes = [("small call", traffic.small_call(), 200), ("500 KB request", traffic.large_call(), 40)]
    with open_field(options.connect, COLUMNS, [], scratch) as field, field.connects() as gateways:
        table = Table("Budgets", field.columns[1:], [EVERYTHING, BUDGET])
        for label, call, calls in sizes:
            results = field.interleave([field.direct, *gateways], ROUNDS, partial(_durations, call=call, calls=calls))
            added = rounds.added_median(results, DIRECT)
            table.rows.append(Row(f"Added p50, {label}", "ms", added, (Goal("≤", 1.25, of=PLAIN),)))
    table.notes.append("A budget across runs is allowed one ledger transaction a call on top of the target.")
    return table
