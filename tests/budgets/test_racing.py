from contextlib import ExitStack

import pytest

from tests.support.budgets import BLOCK, begin_call, budget, catch_up, end_call, model_calls, obey, withhold_replies
from tests.support.calls import PRICED
from tests.support.replies import chat, chat_usage, json_reply
from tests.support.waiting import wait_until

SHAPES = {"capped": {"max_tokens": 20}, "uncapped": {}, "streamed": {"max_tokens": 20, "stream": True}}
# A call uses 120 tokens and costs 12 cents, so the tenth passes either.
LIMITS = {"tokens": {"maxTotalTokens": 1150}, "cost": {"maxCostUsd": 1.15}}


def race(provider, runs, shapes):
    gate = withhold_replies(provider)
    calls = [begin_call(runs[number % len(runs)], **shapes[number % len(shapes)]) for number in range(64)]
    for run in runs:
        catch_up(run)
    gate.set()
    return sorted(map(end_call, calls))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("limit", LIMITS)
def test_64_callers_use_all_of_a_limit_and_pass_it_by_one_call_at_most(connect, provider, limit, shape):
    with connect.gateway(*BLOCK, policy=PRICED | LIMITS[limit]) as run:
        assert race(provider, [run], [SHAPES[shape]]) == [200] * 10 + [400] * 54
    assert (len(model_calls(provider)), run.record["totalTokens"], run.record["costUsd"]) == (10, 1200, 1.2)


@pytest.mark.parametrize(
    ("limit", "shapes"),
    [
        (LIMITS["tokens"], [SHAPES["capped"], SHAPES["streamed"]]),
        (LIMITS["cost"], list(SHAPES.values())),
        ({"maxModelCalls": 10}, [{}]),
    ],
    ids=["tokens", "cost", "calls"],
)
def test_64_callers_in_simultaneous_runs_share_a_budget_as_exactly(connect, provider, limit, shapes):
    with ExitStack() as stack:
        runs = [stack.enter_context(connect.gateway(*BLOCK, policy=PRICED | budget(**limit))) for _ in range(2)]
        assert race(provider, runs, shapes) == [200] * 10 + [400] * 54
    assert (len(model_calls(provider)), sum(run.record["totalTokens"] for run in runs)) == (10, 1200)


def assert_side_by_side(provider, run, number, *path, **body):
    gate = withhold_replies(provider)
    calls = [begin_call(run, *path, **body) for _ in range(number)]
    wait_until(lambda: len(provider.requests) == number)
    gate.set()
    assert list(map(end_call, calls)) == [200] * number


def test_far_from_its_limits_no_call_waits(connect, provider):
    limits = {"maxTotalTokens": 2_000_000, "maxCostUsd": 2000}
    with connect.gateway(policy=PRICED | limits | budget(**limits)) as run:
        assert_side_by_side(provider, run, 64)


def test_eight_subagents_that_ask_for_128000_tokens_run_side_by_side_under_five_dollars(connect, provider):
    context = [{"role": "user", "content": "word " * 16_000}]
    body = {"model": "claude-opus-4-8", "max_tokens": 128_000, "stream": True, "messages": context}
    with connect.gateway("--price-catalog", "--max-cost-usd", "5", "--max-daily-cost-usd", "5") as run:
        assert_side_by_side(provider, run, 8, "/v1/messages", **body)


def test_after_a_long_reply_a_call_without_a_cap_holds_twice_as_much_even_under_new_limits(connect, provider):
    provider.respond = lambda _: json_reply(chat("gpt-4o", chat_usage(100, 30_000)))
    with connect.gateway("--max-output-tokens", "100000") as run:
        assert run.chat().is_success
        obey(connect, "resume", run, "--max-model-calls", "50")
        gate = withhold_replies(provider)
        calls = [begin_call(run) for _ in range(8)]
        wait_until(lambda: len(model_calls(provider)) >= 3)
        catch_up(run)
        assert len(model_calls(provider)) == 3
        gate.set()
        assert list(map(end_call, calls)) == [200] * 8


def test_a_call_that_fails_gives_back_its_hold(connect, provider):
    provider.respond = lambda _: json_reply({"error": {}}, 500)
    with connect.gateway(policy={"maxTotalTokens": 500} | budget(maxTotalTokens=500)) as run:
        assert [end_call(call) for call in [begin_call(run) for _ in range(5)]] == [500] * 5
    assert (run.status, run.record["totalTokens"]) == (0, 0)
