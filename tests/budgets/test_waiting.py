"""What holds a call back, what lets it go, and what the user is told."""

import time

import pytest

from tests.support.budgets import PAUSE, begin_call, budget, catch_up, end_call, events, obey, withhold_replies
from tests.support.calls import PRICED
from tests.support.waiting import wait_until


def test_a_run_with_no_budget_holds_against_anothers_and_a_dropped_call_is_told(connect, provider):
    gate = withhold_replies(provider)
    with connect.gateway(policy=PRICED) as unlimited:
        long_call = begin_call(unlimited, max_tokens=1000)
        wait_until(lambda: connect.json("runs", "show", "last", "--json")["calls"])
        with connect.gateway("--max-daily-cost-usd", "1", policy=PRICED) as limited:
            waiting = begin_call(limited)
            catch_up(limited)
            waiting.close()
        gate.set()
        assert end_call(long_call) == 200
    assert (limited.record["modelCalls"], limited.record["droppedCalls"]) == (0, 1)
    assert "Never sent 1 call" in limited.stderr
    assert "went around" not in limited.stderr


def test_resuming_with_a_file_loosens_nothing_but_its_budgets(connect):
    month = {"period": "month", "scope": "all", "maxModelCalls": 50}
    policy = {"maxTotalTokens": 10**9, "budgets": [{"period": "week", "maxModelCalls": 1}, month]}
    with connect.gateway(*PAUSE, "--max-total-tokens", "99999", policy=policy) as run:
        run.chat()
        held = begin_call(run)
        catch_up(run)
        raised = connect.policy({"maxTotalTokens": 10**9} | budget("week", maxModelCalls=9))
        assert obey(connect, "resume", run, "--policy", raised).startswith("Set budgets to")
        assert end_call(held) == 200
    assert run.record["limits"]["maxTotalTokens"] == 99999
    assert month in run.record["limits"]["budgets"]


def test_a_run_that_a_budget_paused_goes_on_at_midnight(connect):
    midnight = int(time.time()) + 5
    zone = {"TZ": "ABC+" + time.strftime("%H:%M:%S", time.gmtime(midnight))}
    with connect.gateway(*PAUSE, policy=budget("day", maxModelCalls=1), env=zone) as run:
        run.chat()
        held = begin_call(run)
        catch_up(run)
        if time.time() >= midnight:
            pytest.skip("midnight came before the run was paused")
        assert end_call(held) == 200
    assert [kind for kind, _ in events(run) if kind != "warning"] == ["pause", "resume"]


def test_samples_that_are_asked_for_side_by_side_are_no_loop(connect, provider):
    gate = withhold_replies(provider)
    with connect.gateway("--max-repeats", "3") as run:
        calls = [begin_call(run) for _ in range(5)]
        wait_until(lambda: len(provider.requests) == 5)
        gate.set()
        assert [end_call(call) for call in calls] == [200] * 5
    assert run.status == 0
