"""What middleware adds to one `invoke`, in this process, with a sink that does nothing."""

import asyncio
import time
from statistics import median
from typing import NamedTuple

from connect.tools import Audit, Discovery, Execution, Optimization, Restriction, Runtime, audit_log, tool

from . import BenchError
from .report import Goal, Row, Table
from .rounds import added_median, interleave

SCENARIOS = ["runtime"]
PEERS = []
ROUNDS = 15
CALLS = 1000


class Contender(NamedTuple):
    name: str
    runtime: Runtime


@tool(grade="safe", idempotent=True)
async def read_note(title: str, lines: int = 10) -> str:
    return title


def governed(sink):
    rules = Restriction(
        allow=["list_*", "search_*", "read_*"],
        deny=["delete_*", "*_secret", "bash"],
        grades={"edit_*": "mutating"},
        require_approval=["send_*"],
        max_danger="mutating",
        max_calls=10**9,
    )
    layers = [Audit(sink), Discovery(lambda *_: True), rules, Execution(timeout=30, retries=2), Optimization()]
    return Runtime([read_note], layers)


async def samples(runtime):
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        result = await runtime.invoke("read_note", {"title": "plans", "lines": 3})
        times.append((time.perf_counter() - start) * 1e6)
        if result.is_error:
            raise BenchError(f"runtime: {result.text}")
    return times


def measure(scenarios, peer_names, options, scratch):
    contenders = [
        Contender("bare", Runtime([read_note])),
        Contender("governed", governed(lambda record: None)),
        Contender("logged", governed(audit_log(scratch / "audit.jsonl"))),
    ]
    results = interleave(contenders, ROUNDS, lambda contender: asyncio.run(samples(contender.runtime)))
    added = added_median(results, "bare")
    rows = [
        Row("An `invoke` with no middleware", "µs", {"Connect": median(map(median, results["bare"]))}),
        Row("Added by all five middleware", "µs", {"Connect": added["governed"]}, (Goal("<", 50),)),
        Row("Added with the audit log written too", "µs", {"Connect": added["logged"]}),
    ]
    note = f"An async tool and eight patterns. Median of {ROUNDS} rounds of {CALLS:,} calls."
    return Table("The tool runtime", ["Connect"], ["Connect"], rows, [note])
