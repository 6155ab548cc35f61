"""How long `connect usage` and `connect runs` take over a million recorded calls, from start to exit."""

import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from statistics import median
from typing import NamedTuple

from connect.core.records import RunRecord
from connect.store.home import Home
from connect.store.ledger import Ledger
from connect.store.rows import run_row

from . import BenchError
from .report import Goal, Row, Table

DAY = 86_400
ROUNDS = 5
LIMITS = {"maxDailyCostUsd": 20, "budgets": [{"period": "month", "scope": "all", "maxTotalTokens": 10**9}]}


class Shape(NamedTuple):
    runs: int
    agents: int
    models: int
    seconds: int
    calls: int = 1_000_000
    lost: bool = False
    goal_ms: int = 500


SCENARIOS = {
    "history-small": Shape(20, 3, 3, 7 * DAY, calls=1_000, goal_ms=150),
    "history-one-run": Shape(1, 1, 3, 7 * DAY),
    "history-many-runs": Shape(50_000, 10, 5, 90 * DAY),
    "history-year": Shape(20_000, 50, 20, 365 * DAY),
    "history-one-day": Shape(5_000, 10, 5, DAY // 2),
    "history-lost-run": Shape(1, 1, 3, 7 * DAY, lost=True),
}
PEERS = ()
# CUT stands for a duration that reaches back through nine tenths of the history.
COMMANDS = ("usage", "usage --by model", "usage --by day", "usage --by model --since CUT", "runs", "runs --watch")

# Through the ledger's own triggers, with calls evenly spaced and every run using every model in turn.
_CALLS = """
    WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :calls)
    INSERT INTO calls (
        run_id, number, agent, started_at, day, upstream, model, input_tokens, output_tokens, cached_input_tokens,
        cache_write_tokens, cache_write_1h_tokens, web_searches, cost_usd, cost_nano, estimated, outcome,
        held_input_tokens, held_output_tokens, held_cost_nano
    )
    SELECT printf('%012x', n / :each), n % :each + 1, 'agent-' || (n / :each % :agents), :start + n * :step,
        date(:start + n * :step, 'unixepoch', 'localtime'), 'openai', 'model-' || (n % :models), 9000, 300, 7000,
        0, 0, 0, '0.012', 12000000, 0, iif(:lost AND n >= :calls - 8, 'running', 'completed'), 0, 0, 0
    FROM numbers
"""


def measure(scenarios, peer_names, options, scratch):
    table = Table("Reports over a long history", ["Connect"], ["Connect"])
    for name in scenarios:
        shape, home = SCENARIOS[name], Home(scratch / name)
        runs = fill(home, shape)
        for command in COMMANDS:
            arguments = command.replace("CUT", f"{shape.seconds * 9 // 10}s").split()
            times = []
            for _ in range(ROUNDS):
                if shape.lost:
                    _revive(home, shape, runs[0])
                started = time.perf_counter()
                _connect(options, home, arguments)
                times.append((time.perf_counter() - started) * 1000)
            figure = f"{name.removeprefix('history-')}: `{command}`"
            table.rows.append(Row(figure, "ms", {"Connect": median(times)}, (Goal("<", shape.goal_ms),)))
        counted = json.loads(_connect(options, home, ["usage", "--json"]))["total"]["modelCalls"]
        if counted != shape.calls:
            raise BenchError(f"{name}: `connect usage` counted {counted} calls of {shape.calls}")
        home.ledger.unlink()
    table.notes.append(f"Median of {ROUNDS}, with the ledger in the page cache. `--watch` draws one frame, to a pipe.")
    return table


def fill(home, shape):
    Ledger(home).close()
    start, each, step = time.time() - shape.seconds, shape.calls // shape.runs, shape.seconds / shape.calls
    runs = [
        RunRecord(
            id=f"{number:012x}",
            agent=f"agent-{number % shape.agents}",
            started_at=start + number * each * step,
            limits=LIMITS,
            status="running" if shape.lost else "succeeded",
            duration_ms=None if shape.lost else int(each * step * 1000),
        )
        for number in range(shape.runs)
    ]
    with closing(sqlite3.connect(home.ledger)) as connection, connection:
        connection.execute("PRAGMA cache_size = -400000")
        connection.executemany("INSERT INTO runs VALUES (?, ?, ?, ?)", map(run_row, runs))
        connection.execute(_CALLS, {**shape._asdict(), "start": start, "each": each, "step": step})
    return runs


def _revive(home, shape, run):
    """So that every round is the first to notice that the run was lost."""
    with closing(sqlite3.connect(home.ledger)) as connection, connection:
        connection.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", run_row(run))
        connection.execute(
            "UPDATE calls SET outcome = 'running' WHERE run_id = ? AND number > ?", (run.id, shape.calls - 8)
        )


def _connect(options, home, arguments):
    environment = {**os.environ, "CONNECT_HOME": str(home.path)}
    done = subprocess.run([options.connect, *arguments], env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BenchError(f"`connect {' '.join(arguments)}` failed: {done.stderr}")
    return done.stdout
