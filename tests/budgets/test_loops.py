import json
from itertools import count

import pytest
from websockets.sync.client import connect as open_socket

from tests.support.budgets import BLOCK, PAUSE, begin_call, end_call, obey
from tests.support.gemini import content
from tests.support.replies import (
    chat,
    chat_chunk,
    chat_usage,
    event,
    json_reply,
    message,
    message_events,
    response,
    stream_reply,
    usual_reply,
)
from tests.support.socket_provider import socket_provider, take_turn

SAME = [{"city": "Tromsø", "days": 3}, {"days": 3, "city": "Tromsø"}]
OTHER = {"city": "Tromsø", "days": 4}
USAGE = {"input_tokens": 100, "output_tokens": 20}


def halves(arguments):
    text = json.dumps(arguments)
    return text[:9], text[9:]


def chat_reply(arguments, call_id, streams):
    call = {"id": call_id, "type": "function", "function": {"name": "weather", "arguments": json.dumps(arguments)}}
    if not streams:
        choice = {"index": 0, "finish_reason": "tool_calls", "message": {"content": None, "tool_calls": [call]}}
        return json_reply(chat("own", chat_usage()) | {"choices": [choice]})
    pieces = [call | {"function": {"name": "weather"}}, *({"function": {"arguments": x}} for x in halves(arguments))]
    chunks = [chat_chunk("own") | {"choices": [{"delta": {"tool_calls": [{"index": 0, **x}]}}]} for x in pieces]
    return stream_reply(map(event, [*chunks, {"choices": [], "usage": chat_usage()}, "[DONE]"]))


def responses_items(arguments, call_id):
    item = {"type": "function_call", "call_id": call_id, "name": "weather", "arguments": json.dumps(arguments)}
    return [
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"arguments": ""}},
        *({"type": "response.function_call_arguments.delta", "output_index": 0, "delta": x} for x in halves(arguments)),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response("own") | {"output": [item]}},
    ]


def responses_reply(arguments, call_id, streams):
    items = responses_items(arguments, call_id)
    return stream_reply(event(item, named=True) for item in items) if streams else json_reply(items[-1]["response"])


def messages_reply(arguments, call_id, streams):
    block = {"type": "tool_use", "id": call_id, "name": "weather", "input": arguments}
    if not streams:
        return json_reply(message("own", USAGE) | {"content": [block]})
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in halves(arguments)]
    items = [
        {"type": "content_block_start", "index": 1, "content_block": block | {"input": {}}},
        *({"type": "content_block_delta", "index": 1, "delta": delta} for delta in deltas),
    ]
    *opening, delta, stop = message_events("own", USAGE)
    return stream_reply([*opening, *(event(item, named=True) for item in items), delta, stop])


def gemini_reply(arguments, call_id, streams):
    parts = [{"functionCall": {"id": call_id, "name": "weather", "args": arguments}}]
    document = content("own") | {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}
    return stream_reply([event(document)]) if streams else json_reply(document)


APIS = {
    "chat": (chat_reply, "OPENAI_BASE_URL", "/chat/completions"),
    "responses": (responses_reply, "OPENAI_BASE_URL", "/responses"),
    "messages": (messages_reply, "ANTHROPIC_BASE_URL", "/v1/messages"),
    "gemini": (gemini_reply, "GOOGLE_GEMINI_BASE_URL", "/v1beta/models/own:generateContent"),
}


@pytest.mark.parametrize("api", APIS)
def test_the_same_tool_call_trips_it_streamed_or_whole_and_in_any_key_order(connect, provider, home, api):
    reply, variable, path = APIS[api]
    script = [(SAME[0], True), (SAME[1], True), (OTHER, True), (SAME[0], False), (SAME[1], True), (SAME[1], False)]
    statuses = []
    with connect.gateway("--max-repeats", "3") as run:
        for number, (arguments, streams) in enumerate([*script, script[0]]):
            provider.respond = lambda _, answer=reply(arguments, f"call_{number}", streams): answer  # noqa: B008
            body = {"model": "own", "stream": streams, "user": str(number)}
            statuses.append(run.http.post(run.exported[variable] + path, json=body).is_success)
    assert statuses == [True] * 6 + [False]
    assert (run.status, run.record["errorCode"], "weather" in run.stderr) == (124, "max_repeats", True)
    assert [file for file in home.rglob("*") if file.is_file() and b"Troms" in file.read_bytes()] == []


def test_the_same_tool_call_over_a_websocket_trips_it(connect):
    numbers = count()
    with (
        socket_provider() as provider,
        connect.gateway(*BLOCK, policy={"maxRepeats": 2}, env={"OPENAI_BASE_URL": provider.url}) as run,
        open_socket(f"ws{run.openai_url[4:]}/responses") as socket,
    ):
        provider.respond = lambda _: responses_items(SAME[(number := next(numbers)) % 2], f"call_{number}")
        ends = [take_turn(socket, input=text)["type"] for text in "abc"]
    assert (ends, run.record["limitReached"]) == (["response.completed"] * 2 + ["error"], "max_repeats")


def test_the_same_request_trips_it_but_retries_after_errors_do_not(connect, provider):
    failure = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    errors = [
        json_reply(failure, 529),
        json_reply(failure, 429),
        stream_reply([message_events("own", USAGE)[0], event(failure, named=True)]),
    ]
    with connect.gateway(*BLOCK, "--max-repeats", "2") as run:
        for reply in errors * 2:
            provider.respond = lambda _, reply=reply: reply
            assert end_call(begin_call(run, "/v1/messages", stream=True)) == reply.status
        provider.respond = usual_reply
        assert [end_call(begin_call(run, "/v1/messages", stream=True)) for _ in range(3)] == [200, 200, 402]
        obey(connect, "resume", run)
        assert run.chat().is_success


@pytest.mark.parametrize("path", ["/chat/completions", "/responses"])
def test_an_error_inside_an_openai_stream_is_no_answer_either(connect, provider, path):
    error = {"code": "server_error", "message": "Try again"}
    failed = {"type": "response.failed", "response": {"status": "failed", "error": error, "usage": None}}
    items = [failed] if path == "/responses" else [chat_chunk("own", "Hel"), {"error": error}, "[DONE]"]
    provider.respond = lambda _: stream_reply(map(event, items))
    with connect.gateway("--max-repeats", "2") as run:
        assert [end_call(begin_call(run, path, stream=True)) for _ in range(3)] == [200] * 3


def test_a_loop_can_pause_a_run_and_is_counted_afresh_after_it(connect):
    with connect.gateway(*PAUSE, "--max-repeats", "2") as run:
        assert all(run.chat().is_success for _ in range(2))
        assert obey(connect, "resume", run, "--max-repeats", "4") == "Set maxRepeats to 4. Resumed.\n"
        assert all(run.chat().is_success for _ in range(3))
    assert [event["kind"] for event in run.record["events"]] == ["pause", "resume"]
