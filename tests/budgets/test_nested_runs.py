import json
import time
from contextlib import closing, contextmanager
from decimal import Decimal

import pytest
from websockets.sync.client import connect as open_socket

from connect.core.limits import Limit
from connect.core.records import CallRecord, RunRecord
from connect.core.usage import Usage
from connect.gateway.shared_budget import SharedBudget
from connect.store.home import Home
from connect.store.ledger import Ledger
from tests.support.budgets import BLOCK, begin_call, budget, catch_up, end_call, midday_zone, model_calls, obey
from tests.support.calls import PRICE
from tests.support.command import CONNECT, python
from tests.support.socket_provider import last_event, socket_provider
from tests.support.waiting import wait_until

ONE_CALL = python("""
    import os, urllib.request
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{"model": "own"}').read()
""")


def spent(home, agent, scope="agent"):
    limits = [Limit(measure, 1, "month", scope) for measure in ("max_model_calls", "max_total_tokens", "max_cost_usd")]
    with closing(Ledger(Home(home))) as ledger:
        return [standing.spent for standing in ledger.budget_standings(limits, agent, midday_zone()[1])]


@contextmanager
def nested(connect, *flags, env=None, **options):
    with (
        connect.gateway(*flags, env=env, **options) as outer,
        connect.gateway(*flags, env=outer.exported, **options) as inner,
    ):
        yield outer, inner


@pytest.mark.parametrize(("inner_name", "priced"), [("outer", "inside"), ("outer", "outside"), ("inner", "inside")])
def test_a_call_seen_by_two_runs_counts_once_at_the_price_that_either_has(connect, provider, home, inner_name, priced):
    flags = {"inside": [], "outside": [], priced: ["--policy", connect.policy({"prices": {"own": PRICE}})]}
    inner = [CONNECT, "run", "--agent", inner_name, *flags["inside"], "--", *ONE_CALL]
    run = connect.run("--agent", "outer", *flags["outside"], command=inner)
    assert (run.status, run.record["totalTokens"]) == (0, 120)
    assert spent(home, "", "all") == spent(home, inner_name) == [1, 120, Decimal("0.12")]
    assert spent(home, "outer")[:2] == [1, 120]
    assert "x-connect" not in str(provider.requests[0].headers).lower()


def test_websocket_turns_count_once_and_reach_the_provider_as_written(connect, home):
    turn = {"type": "response.create", "model": "gpt-4o", "input": "naïve 日本語 🙂 " * 2000}
    with (
        socket_provider() as provider,
        nested(connect, policy=budget(maxModelCalls=50), env={"OPENAI_BASE_URL": provider.url}) as (_, inner),
        open_socket(f"ws{inner.openai_url[4:]}/responses") as socket,
    ):
        for indent in (None, 2):
            socket.send(json.dumps(turn, ensure_ascii=False, indent=indent))
            assert last_event(socket)["type"] == "response.completed"
    assert provider.messages == [turn, turn]
    assert spent(home, "", "all")[:2] == [2, 240]


def test_racing_calls_use_all_of_a_budget_that_both_runs_keep(connect, provider):
    with nested(connect, *BLOCK, policy=budget(maxTotalTokens=1150)) as (_, inner):
        calls = [begin_call(inner, max_tokens=20) for _ in range(64)]
        assert sorted(map(end_call, calls)) == [200] * 10 + [400] * 54
    assert len(provider.requests) == 10


def test_an_outer_runs_call_does_not_wait_for_an_inner_call_that_is_queued_behind_it(connect, provider):
    with nested(connect, policy=budget(maxTotalTokens=1000)) as (outer, inner):
        obey(connect, "pause", outer)
        calls = []
        for run in (outer, inner):
            calls.append(begin_call(run))
            catch_up(run)
        obey(connect, "resume", outer)
        wait_until(lambda: len(model_calls(provider)) == 2, 15)
        assert list(map(end_call, calls)) == [200, 200]


def test_a_call_that_the_outer_run_charged_first_does_not_count_twice_for_the_inner_one(home):
    limits = [Limit("max_total_tokens", 200, "month")]
    outer, inner = (SharedBudget(Home(home), RunRecord(id=name, agent="a", started_at=0)) for name in ("out", "in"))
    call = CallRecord(1, time.time(), "openai", "own", Usage(100, 20), None, False, "completed", shared_id="01")
    outer.charge(call)
    outer.refresh(limits)
    # As when it admits another call before the first one's reply has reached it.
    inner.refresh(limits)
    inner.charge(call)
    assert [standing.spent for standing in inner.standings] == [120]
