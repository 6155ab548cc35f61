import sqlite3
from contextlib import closing

from tests.support.calls import PRICED

DAY = 86_400


def listed(connect):
    return {run["id"] for run in connect.json("runs", "--json")}


def test_old_runs_go_with_their_calls_and_the_daily_totals_stay(connect, past_run, home):
    past_run(ages=range(100 * DAY, 101 * DAY, 32))
    past_run(ages=[95 * DAY], outcome="running", run={"status": "running", "duration_ms": None})
    ended_lately = past_run(ages=[100 * DAY, DAY])
    lost_lately = past_run(ages=[100 * DAY, DAY], run={"status": "lost", "duration_ms": None})
    assert "Would remove 2 runs and 2,701 calls" in connect("runs", "prune", "--older-than", "90d", "--dry-run").stdout
    assert len(listed(connect)) == 4
    before = connect.json("usage", "--by", "day", "--json")
    assert "Removed 2 runs and 2,701 calls" in connect("runs", "prune", "--older-than", "90d").stdout
    assert listed(connect) == {ended_lately, lost_lately}
    assert connect.json("usage", "--by", "day", "--json") == before
    assert "kept only by the day" in connect("usage", "--since", "100d").stderr
    with closing(sqlite3.connect(home / "ledger.sqlite3")) as ledger:
        assert ledger.execute("SELECT count(*), (SELECT sum(calls) FROM slices) FROM calls").fetchone() == (4, 4)


def test_a_live_run_and_a_current_budget_are_untouched(connect, past_run):
    past_run("budgeted")
    newest = past_run("idle", run={"limits": {"maxDailyCostUsd": 1}})
    with connect.gateway("--agent", "budgeted", "--max-daily-cost-usd", "0.6", policy=PRICED) as run:
        pruned = connect.json("runs", "prune", "--older-than", "0s", "--json")
        assert (pruned["runs"], pruned["calls"], pruned["keptRuns"]) == (1, 1, 2)
        assert listed(connect) == {newest, run.exported["CONNECT_RUN_ID"]}
        run.chat()
    assert run.record["limitReached"] == "max_daily_cost_usd"


def test_prune_needs_an_age_and_does_not_ignore_a_filter(connect):
    assert connect("runs", "prune").returncode == 2
    assert connect("runs", "--agent", "one", "prune", "--older-than", "1d").returncode == 2
