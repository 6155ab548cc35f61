import json
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect as open_socket

from tests.support.calls import PRICED, charges
from tests.support.command import python
from tests.support.replies import response_items
from tests.support.socket_provider import last_event, send_turn, socket_provider, take_turn, usual_turn


@pytest.fixture
def provider():
    with socket_provider() as server:
        yield server


@contextmanager
def conversation(connect, *flags, **options):
    with connect.gateway(*flags, **options) as run, open_socket(f"ws{run.openai_url[4:]}/responses") as socket:
        yield run, socket


def test_the_sdk_is_stopped_at_its_limit_turn_by_turn(connect, provider):
    agent = python("""
        import openai
        with openai.OpenAI().responses.connect() as connection:
            while True:
                connection.response.create(model="gpt-4o", input="Hi")
                for event in connection:
                    if event.type == "error":
                        raise SystemExit(event.error.message)
                    if event.type == "response.completed":
                        break
    """)
    run = connect.run("--max-cost-usd", "0.3", policy=PRICED, command=agent)
    assert (run.status, run.record["errorCode"], run.record["costUsd"]) == (124, "max_cost_usd", 0.36)
    assert len(provider.messages) == 3
    assert "Connect refused this request: the max_cost_usd limit of $0.30" in run.stderr


def test_a_prewarm_is_no_model_call_and_every_event_passes_unchanged(connect, provider):
    with conversation(connect, "--max-model-calls", "1") as (run, socket):
        assert take_turn(socket, generate=False)["type"] == "response.completed"
        send_turn(socket)
        expected = usual_turn({"model": "gpt-4o"})
        assert [json.loads(socket.recv()) for _ in expected] == expected
    assert (run.status, charges(run)) == (0, [(100, 20, False)])


def test_a_refused_turn_never_reaches_the_provider_and_the_socket_lives_on(connect, provider):
    with conversation(connect, "--allow-model", "gpt-4o") as (run, socket):
        refusal = take_turn(socket, model="o9", stream_id="a")
        socket.send(json.dumps({"type": "response.unheard_of"}))
        unknown = last_event(socket)
        assert take_turn(socket)["type"] == "response.completed"
    assert (refusal["status"], refusal["stream_id"], refusal["error"]["code"]) == (400, "a", "model_not_allowed")
    assert unknown["error"]["code"] == "unmetered_request"
    assert (len(provider.messages), run.record["modelCalls"], run.record["refusedCalls"]) == (1, 1, 2)


def test_interleaved_lanes_are_each_charged_their_own_usage(connect, provider):
    def both_at_once(message):
        if message["stream_id"] == "a":
            return []
        first = [{**item, "stream_id": "a"} for item in response_items("small", 10, 1)]
        second = [{**item, "stream_id": "b"} for item in response_items("large", 500, 50)]
        return [item for pair in zip(second, first, strict=True) for item in pair]

    provider.respond = both_at_once
    with conversation(connect) as (run, socket):
        send_turn(socket, model="small", stream_id="a")
        send_turn(socket, model="large", stream_id="b")
        last_event(socket), last_event(socket)
    assert charges(run) == [(10, 1, False), (500, 50, False)]


def test_the_successor_of_a_steer_is_a_call_within_the_limit(connect, provider):
    steer = json.dumps({"type": "response.steer", "previous_response_id": "resp_1", "input": "Shorter"})
    provider.respond = lambda _: response_items("gpt-4o")
    with conversation(connect, "--max-model-calls", "2", "--on-limit", "block", policy=PRICED) as (run, socket):
        take_turn(socket)
        socket.send(steer)
        assert last_event(socket)["type"] == "response.completed"
        socket.send(steer)
        assert last_event(socket)["error"]["code"] == "max_model_calls"
    assert (len(provider.messages), run.record["costUsd"]) == (2, 0.24)


def test_a_response_that_nothing_asked_for_is_still_charged(connect, provider):
    provider.respond = lambda _: response_items("gpt-4o") + response_items("gpt-4o", 7, 3)
    with conversation(connect) as (run, socket):
        take_turn(socket), last_event(socket)
    assert charges(run) == [(100, 20, False), (7, 3, False)]


def test_a_turn_that_the_provider_rejects_is_free_and_one_cut_off_is_estimated(connect, provider):
    replies = iter(
        [
            [{"type": "error", "status": 429, "error": {"message": "Slow down"}}],
            [*response_items("gpt-4o", words=["word "] * 40)[:-2], {"type": "response.steer.failed"}],
        ]
    )
    provider.respond = lambda _: next(replies)
    with conversation(connect) as (run, socket):
        take_turn(socket), take_turn(socket)
    rejected, cut_off = run.record["calls"]
    assert (rejected["status"], rejected["outcome"], rejected["totalTokens"]) == (429, "failed", 0)
    assert (cut_off["outcome"], cut_off["estimated"], cut_off["outputTokens"]) == ("interrupted", True, 50)
