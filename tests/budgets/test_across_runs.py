import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta

import pytest

from connect.core.limits import Limit
from connect.core.records import CallRecord, RunRecord
from connect.core.usage import Usage
from connect.store.home import Home
from connect.store.ledger import Ledger
from connect.store.rows import run_row
from tests.support.budgets import (
    BLOCK,
    begin_call,
    budget,
    catch_up,
    end_call,
    midday_zone,
    model_calls,
    withhold_replies,
)
from tests.support.calls import PRICED
from tests.support.waiting import wait_until

STARTS = ["echo", "started"]


def test_a_spent_budget_keeps_a_run_from_starting_until_the_next_local_day(connect):
    (_, today), (next_day, _) = midday_zone(), midday_zone(1)
    flags = ("--agent", "one", "--max-daily-cost-usd", "0.2", "--notify", "cat > told")
    with connect.gateway("--agent", "one", policy=PRICED) as earlier:
        assert earlier.chat().is_success
    with connect.gateway(*flags, policy=PRICED) as run:
        assert [run.chat().status_code for _ in range(2)] == [200, 400]
    assert (run.status, run.record["errorCode"]) == (124, "max_daily_cost_usd")

    (connect.folder / "told").unlink()
    refused = connect.run(*flags, "--quiet", policy=PRICED, command=STARTS)
    assert (refused.status, refused.stdout) == (124, "")
    assert f"resets at {today + timedelta(days=1)} 00:00" in refused.stderr
    assert '"event": "stop"' in (connect.folder / "told").read_text()
    assert connect.run(*flags, policy=PRICED, env=next_day, command=STARTS).stdout == "started\n"


def test_a_budget_is_its_agents_own_unless_its_scope_is_all(connect):
    with connect.gateway("--agent", "one") as run:
        assert run.chat().is_success
    statuses = [
        connect.run("--agent", agent, policy=budget(period, maxTotalTokens=120, **scope), command=STARTS).status
        for agent, period, scope in [("one", "week", {}), ("two", "week", {}), ("two", "month", {"scope": "all"})]
    ]
    assert statuses == [124, 0, 124]


@pytest.mark.parametrize(
    ("period", "first", "following"),
    [
        ("day", date(2024, 2, 29), date(2024, 3, 1)),
        ("week", date(2024, 12, 30), date(2025, 1, 6)),
        ("month", date(2024, 2, 1), date(2024, 3, 1)),
        ("month", date(2024, 12, 1), date(2025, 1, 1)),
    ],
)
def test_a_period_counts_from_its_first_local_second_to_its_last(home, period, first, following):
    start, end = (datetime(day.year, day.month, day.day).timestamp() for day in (first, following))
    calls = [
        CallRecord(number, moment, "openai", "gpt-4o", Usage(10**number), None, False, "completed")
        for number, moment in enumerate([start - 1, start, end - 1, end], 1)
    ]
    with closing(Ledger(Home(home))) as ledger:
        ledger.save(run_row(RunRecord(id="run", agent="one", started_at=start)), calls)
        for today in (first, following - timedelta(days=1)):
            (standing,) = ledger.budget_standings([Limit("max_total_tokens", 1, period)], "one", today)
            assert (standing.spent, standing.resets_on) == (1100, following)


def test_a_killed_runs_spending_is_kept_and_its_holds_are_released(connect, provider):
    options = {"policy": budget(maxOutputTokens=60)}
    with connect.gateway(*BLOCK, **options) as survivor, connect.gateway(**options) as victim:
        assert victim.chat().is_success
        gate = withhold_replies(provider)
        with closing(begin_call(victim)):
            wait_until(lambda: len(model_calls(provider)) == 2)
            waiting = begin_call(survivor)
            catch_up(survivor)
            assert len(model_calls(provider)) == 2
            victim.process.kill()
            wait_until(lambda: len(model_calls(provider)) == 3)
        gate.set()
        assert [end_call(waiting), survivor.chat().status_code, survivor.chat().status_code] == [200, 200, 400]
    lost = connect.json("runs", "show", victim.exported["CONNECT_RUN_ID"], "--json")
    assert (lost["status"], lost["modelCalls"], lost["estimatedCalls"], lost["outputTokens"]) == ("lost", 2, 1, 20)


def open_ledger(home):
    return closing(sqlite3.connect(home / "ledger.sqlite3", isolation_level=None))


@pytest.mark.parametrize(
    ("offset", "damage"),
    # SQLite will only read a file whose byte 18 is above 2. Permissions would not bind root.
    [(0, b"not a database" * 100), (18, b"\x03")],
    ids=["corrupt", "read-only"],
)
def test_a_run_with_a_budget_does_not_start_on_an_unusable_ledger(connect, home, offset, damage):
    Ledger(Home(home)).close()
    with (home / "ledger.sqlite3").open("r+b") as file:
        file.seek(offset)
        file.write(damage)
    run = connect.run(policy=budget(maxModelCalls=5), command=STARTS)
    assert (run.status, run.stdout, run.record["errorCode"]) == (125, "", "ledger_unavailable")
    assert ("ledger.sqlite3" in run.stderr, "Traceback" in run.stderr) == (True, False)


def test_a_locked_ledger_refuses_calls_and_new_runs_for_as_long_as_it_lasts(connect, home, provider):
    policy = budget(maxModelCalls=50)
    with connect.gateway(policy=policy) as run, open_ledger(home) as ledger:
        ledger.execute("BEGIN IMMEDIATE")
        late = connect.start(policy=policy, command=STARTS)
        assert run.chat().headers["x-connect-refusal"] == "ledger_unavailable"
        assert (late.wait().status, late.stdout, provider.requests) == (125, "", [])
        ledger.execute("ROLLBACK")
        assert run.chat().is_success

        ledger.execute("BEGIN IMMEDIATE")
        call = begin_call(run)
        catch_up(run)
        ledger.execute("ROLLBACK")
        assert end_call(call) == 200


def test_a_ledger_that_breaks_during_a_run_refuses_its_calls(connect, home, provider):
    with connect.gateway(policy=budget(maxModelCalls=50)) as run, open_ledger(home) as ledger:
        assert run.chat().is_success
        ledger.execute("DROP TABLE spending")
        assert run.chat().headers["x-connect-refusal"] == "ledger_unavailable"
    assert (len(provider.requests), "Traceback" in run.stderr) == (1, False)
