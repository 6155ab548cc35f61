"""Replies in each provider's format, written for these tests."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Reply:
    body: bytes | Iterable[bytes]
    """Bytes are sent with a length. Anything else is sent chunked, each piece as it is produced."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def json_reply(document, status=200):
    return Reply(json.dumps(document).encode(), status, {"content-type": "application/json"})


def stream_reply(events):
    return Reply(events, headers={"content-type": "text/event-stream"})


def event(data, named=False):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()


def chat_usage(prompt=100, output=20):
    return {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}


def chat(model, usage, text="Hello there"):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice], "usage": usage}


def chat_chunk(model, text=None, finish=None):
    choice = {"index": 0, "delta": {} if text is None else {"content": text}, "finish_reason": finish}
    return {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice]}


def chat_events(model, usage, words=("Hello", " there")):
    """`usage` is `None` for a stream that did not ask for it."""
    chunks = [*(chat_chunk(model, word) for word in words), chat_chunk(model, finish="stop")]
    if usage:
        chunks.append({**chat_chunk(model), "choices": [], "usage": usage})
    return [*map(event, chunks), event("[DONE]")]


def response(model, prompt=100, output=20, text="Hello there"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": model,
        "output": [{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": content}],
        "usage": {
            "input_tokens": prompt,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": prompt + output,
        },
    }


def response_items(model, prompt=100, output=20, words=("Hello", " there")):
    """The events of a Responses stream, before they are framed."""
    done = response(model, prompt, output, "".join(words))
    item = done["output"][0]
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    items = [
        {"type": "response.created", "response": {**done, "status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        {"type": "response.content_part.added", **place, "part": {**item["content"][0], "text": ""}},
        *({"type": "response.output_text.delta", **place, "delta": word} for word in words),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": done},
    ]
    return [{**item, "sequence_number": number} for number, item in enumerate(items)]


def response_events(*arguments, **options):
    return [event(item, named=True) for item in response_items(*arguments, **options)]


def message(model, usage, text="Hello there"):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": usage,
    }


def message_events(model, usage, words=("Hello", " there")):
    opening = {**message(model, {**usage, "output_tokens": 1}), "content": [], "stop_reason": None}
    items = [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}} for word in words),
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn", "stop_sequence": None},
            "usage": {"output_tokens": usage["output_tokens"]},
        },
        {"type": "message_stop"},
    ]
    return [event(item, named=True) for item in items]


def usual_reply(request):
    """A well-behaved provider. Each call uses 100 input and 20 output tokens; an embedding only the 100."""
    path = request.path.partition("?")[0]
    if request.method != "POST" or not path.endswith(
        ("/completions", "/responses", "/compact", "/messages", "/embeddings")
    ):
        return json_reply({"object": "list", "data": [], "input_tokens": 7})
    body = request.json
    model, streams = body.get("model"), body.get("stream")
    if path.endswith("/embeddings"):
        data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
        return json_reply({"object": "list", "model": model, "data": data, "usage": chat_usage(100, 0)})
    if path.endswith("/messages"):
        usage = {"input_tokens": 100, "output_tokens": 20}
        return stream_reply(message_events(model, usage)) if streams else json_reply(message(model, usage))
    if path.endswith("/completions"):
        asked = (body.get("stream_options") or {}).get("include_usage")
        usage = chat_usage()
        return stream_reply(chat_events(model, asked and usage)) if streams else json_reply(chat(model, usage))
    return stream_reply(response_events(model)) if streams else json_reply(response(model))
