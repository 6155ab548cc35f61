import json

import pytest
from mitmproxy.contentviews import Metadata
from mitmproxy.test import tflow
from mitmproxy.websocket import WebSocketMessage

from connect.gateway.inspection.view import ModelReply
from tests.support import recorded
from tests.support.flows import tool_call_events
from tests.support.replies import chat, event, message_events, response_items

PIECES = ('{"city":"Os', 'lo","days":3}')
WORDS = ("I will look", " up the weather.")
EXPECTED = """[text]
I will look up the weather.

[tool call] get_weather (call_1)
{
  "city": "Oslo",
  "days": 3
}"""


def responses_items():
    *opening, done = response_items("gpt-x", words=WORDS)
    call = {"type": "function_call", "name": "get_weather", "call_id": "call_1", "arguments": ""}
    return [
        *opening,
        {"type": "response.output_item.added", "output_index": 1, "item": call},
        *({"type": "response.function_call_arguments.delta", "output_index": 1, "delta": each} for each in PIECES),
        {**done, "response": {**done["response"], "output": []}},
    ]


def anthropic_events():
    *opening, finish, stop = message_events("claude-x", {"input_tokens": 1, "output_tokens": 2}, WORDS)
    call = {"type": "tool_use", "id": "call_1", "name": "get_weather", "input": {}}
    items = [
        {"type": "content_block_start", "index": 1, "content_block": call},
        *({"type": "content_block_delta", "index": 1, "delta": {"partial_json": each}} for each in PIECES),
    ]
    return [*opening, *map(event, items), finish, stop]


def gemini_items():
    call = {"functionCall": {"id": "call_1", "name": "get_weather", "args": json.loads("".join(PIECES))}}
    return [{"candidates": [{"content": {"parts": [part]}}]} for part in (*({"text": each} for each in WORDS), call)]


BODIES = {
    "chat": b"".join(tool_call_events()),
    "responses": b"".join(map(event, responses_items())),
    "anthropic": b"".join(anthropic_events()),
    "gemini": b"".join(map(event, gemini_items())),
    "gemini array": json.dumps(gemini_items()).encode(),
}


@pytest.mark.parametrize("api", BODIES)
def test_a_stream_is_shown_as_its_message_and_tool_calls(api):
    assert ModelReply().render_priority(BODIES[api], Metadata()) > 1
    assert EXPECTED in ModelReply().prettify(BODIES[api], Metadata())


def test_a_stream_that_was_cut_off_shows_what_came():
    shown = ModelReply().prettify(BODIES["chat"].partition(b"days")[0], Metadata())
    assert "the stream was cut off" in shown
    assert shown.endswith(PIECES[0])


def test_the_last_message_of_a_websocket_turn_shows_that_turn():
    flow = tflow.twebsocketflow()
    items = [*response_items("earlier"), *responses_items()]
    flow.websocket.messages = messages = [WebSocketMessage(1, False, json.dumps(item).encode()) for item in items]
    shown = ModelReply().prettify(messages[-1].content, Metadata(flow=flow, websocket_message=messages[-1]))
    assert EXPECTED in shown
    assert "Hello" not in shown


@pytest.mark.parametrize("body", [b"", b"[1]", b"\xff\x00", b"data: hi\n\n", json.dumps(chat("m", {})).encode()])
def test_other_bodies_are_left_to_other_views(body):
    assert ModelReply().render_priority(body, Metadata()) < 0


def test_every_recorded_stream_is_assembled():
    streams = [case for case in recorded.cases("exchanges") if "event-stream" in (case["content_type"] or "")]
    assert streams
    for case in streams:
        shown = ModelReply().prettify(case["body"], Metadata())
        assert "\n\n[" in shown.partition("\n\n[usage]")[0] or "cut off" not in shown, case["id"]
