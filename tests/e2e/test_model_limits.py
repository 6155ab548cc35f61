import gzip
import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from threading import Event

from tests.support.calls import PRICE, PRICED, charges, open_stream, read_through, send_message
from tests.support.replies import chat_events, chat_usage, stream_reply, usual_reply

UNMETERED = ["batches", "images/generations", "audio/speech", "not-invented-yet", "files/../images/edits"]


def refusal(reply):
    return reply.headers.get("x-connect-refusal")


def test_no_more_than_n_calls_reach_the_provider_however_many_race(connect, provider):
    release = Event()
    provider.respond = lambda request: release.wait(30) and usual_reply(request)
    with connect.gateway("--max-model-calls", "5") as run, ThreadPoolExecutor(40) as pool:
        replies = as_completed([pool.submit(run.chat) for _ in range(40)])
        assert {refusal(reply.result()) for reply in islice(replies, 35)} == {"max_model_calls"}
        release.set()
        assert [reply.result().json()["usage"] for reply in replies] == [chat_usage()] * 5
    assert (run.status, run.record["refusedCalls"], len(provider.requests)) == (124, 35, 5)
    assert charges(run) == [(100, 20, False)] * 5


def test_a_call_in_flight_is_delivered_whole_before_the_stop(connect, provider):
    events, release = chat_events("gpt-4o", chat_usage()), Event()

    def held():
        yield events[0]
        release.wait(30)
        yield from events[1:]

    provider.respond = lambda request: stream_reply(held()) if request.json.get("stream") else usual_reply(request)
    with connect.gateway("--max-output-tokens", "15") as run:
        options = {"stream_options": {"include_usage": True}, "max_tokens": 5}
        with open_stream(run, f"{run.openai_url}/chat/completions", **options) as reply:
            chunks = reply.iter_raw()
            first = read_through(chunks, events[0])
            assert [refusal(run.chat()) for _ in range(2)] == [None, "max_output_tokens"]
            # Longer than a stop takes when nothing is in flight.
            release.wait(1)
            release.set()
            assert first + b"".join(chunks) == b"".join(events)
        assert run.process.wait(30) == 124
    assert charges(run) == [(100, 20, False)] * 2


def test_block_mode_refuses_further_calls_and_lets_the_command_finish(connect):
    with connect.gateway("--max-total-tokens", "120", "--on-limit", "block") as run:
        assert [run.chat().status_code, run.chat().status_code, send_message(run).status_code] == [200, 400, 402]
        assert run.http.get(f"{run.openai_url}/models").status_code == 200
    assert (run.status, run.record["status"], run.record["refusedCalls"]) == (0, "succeeded", 2)


def test_a_refused_model_is_reported_and_neither_counts_nor_ends_the_run(connect, provider):
    with connect.gateway("--allow-model", "gpt-4o*", "--allow-model", "claude-x", "--max-model-calls", "2") as run:
        url, zipped = f"{run.openai_url}/chat/completions", gzip.compress(b'{"model": "o9"}')
        refused = [
            run.chat("o9"),
            run.chat(None),
            run.http.post(url, content=zipped, headers={"content-encoding": "gzip"}),
            run.http.post(url, content=b'{"model": "gpt-4o", "mod\\u0065l": "o9"}'),
            run.http.post(f"{run.openai_url}/deployments/o9/chat/completions", json={"model": "gpt-4o"}),
            send_message(run, tools=[{"type": "advisor_20260301", "name": "advisor", "model": "o9"}]),
            send_message(run, fallbacks=[{"model": "o9"}]),
        ]
        assert [refusal(reply) for reply in refused] == ["model_not_allowed"] * 7
        assert [run.chat("gpt-4o-mini").status_code, send_message(run).status_code] == [200, 200]
    assert (run.status, run.record["refusedCalls"], len(provider.requests)) == (0, 7, 2)
    assert "o9 is not allowed" in run.stderr


def test_without_a_cost_limit_an_unpriced_model_makes_the_cost_unknown(connect):
    with connect.gateway(policy=PRICED) as run:
        run.chat()
        run.chat("my-deployment")
    assert [call["costUsd"] for call in run.record["calls"]] == [0.12, None]
    assert run.record["costUsd"] is None


def test_under_a_limit_what_cannot_be_metered_is_refused_with_the_reason(connect, provider):
    with connect.gateway("--max-total-tokens", "1000") as run:
        replies = [run.http.post(f"{run.openai_url}/{path.replace('..', '%2e%2e')}", json={}) for path in UNMETERED]
        replies += [
            run.http.post(f"{run.openai_url}/responses", json={"model": "gpt-4o", "background": True}),
            run.http.post(f"{run.openai_url}/chat/completions", content=b"not JSON"),
            run.http.post(f"{run.anthropic_url}/v1/messages/batches", json={}),
            run.http.get(f"{run.openai_url}/realtime", headers={"connection": "upgrade", "upgrade": "websocket"}),
        ]
    assert [reply.status_code for reply in replies] == [400] * 7 + [402, 400]
    assert all("allowUnmetered" in reply.json()["error"]["message"] for reply in replies)
    assert (run.status, run.record["modelCalls"], provider.requests) == (0, 0, [])


def test_the_advice_in_a_refusal_lets_that_path_through_and_no_other(connect):
    with connect.gateway("--max-total-tokens", "1000") as run:
        advice = run.http.post(f"{run.openai_url}/audio/speech", json={}).json()["error"]["message"]
    advised = json.loads(advice[advice.index("[") : advice.index("]") + 1])
    with connect.gateway(policy={"maxTotalTokens": 1000, "allowUnmetered": [*advised, "/v1/images/*"]}) as run:
        statuses = [run.http.post(f"{run.openai_url}/{path}", json={}).status_code for path in UNMETERED[:4]]
    assert statuses == [400, 200, 200, 400]
    assert (run.record["modelCalls"], run.record["unmeteredRequests"]) == (0, 2)


def test_without_a_model_limit_what_cannot_be_metered_passes_and_is_reported(connect):
    with connect.gateway("--max-runtime", "1h") as run:
        assert run.http.post(f"{run.openai_url}/images/generations", json={}).status_code == 200
    assert "cannot be metered" in run.stderr


def test_free_requests_pass_even_when_no_call_may(connect):
    with connect.gateway(policy={"maxCostUsd": 0, "allowModels": [], "prices": {"x": PRICE}}) as run:
        replies = [
            run.http.get(f"{run.openai_url}/responses/resp_1"),
            run.http.delete(f"{run.openai_url}/files/file_1"),
            run.http.post(f"{run.openai_url}/batches/batch_1/cancel"),
            run.http.post(f"{run.anthropic_url}/v1/messages/count_tokens?beta=true", json={"model": "claude-x"}),
        ]
    assert [reply.status_code for reply in replies] == [200] * 4
    assert (run.status, run.record["modelCalls"], run.record["refusedCalls"]) == (0, 0, 0)
