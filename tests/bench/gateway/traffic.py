"""What the client sends and the stand-in provider answers: OpenAI chat completions."""

import json
import re
from dataclasses import astuple, dataclass
from functools import cached_property

MODEL = "gpt-4o"
KEY = "sk-bench-made-up-0123456789abcdefghijklmnopqrstuv"
INPUT_TOKENS = 120
ANSWER_TOKENS = 24
# Once in an answer and once in every content event, so the client can count them without parsing JSON.
WORD = "lighthouse"

SDK_HEADERS = {
    "Accept-Encoding": "gzip, deflate",
    "Connection": "keep-alive",
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": "OpenAI/Python 3.77.0",
    "X-Stainless-Lang": "python",
    "X-Stainless-Package-Version": "3.77.0",
    "X-Stainless-OS": "Linux",
    "X-Stainless-Arch": "x64",
    "X-Stainless-Runtime": "CPython",
    "X-Stainless-Runtime-Version": "3.13.0",
    "Authorization": f"Bearer {KEY}",
    "X-Stainless-Async": "false",
    "X-Stainless-Retry-Count": "0",
    "X-Stainless-Read-Timeout": "600",
}


@dataclass(frozen=True)
class Stream:
    """The stream to answer with. It travels in the prompt, which every gateway passes on unchanged."""

    events: int
    gap_ms: int = 0
    padding: int = 0
    together: int = 1  # The provider pauses after the first event until this many streams are open.

    def prompt(self):
        return "Stream {} events, {} ms apart, padded by {}, {} together.".format(*astuple(self))

    @classmethod
    def find(cls, body):
        match = re.search(rb"Stream (\d+) events, (\d+) ms apart, padded by (\d+), (\d+) together", body)
        return match and cls(*map(int, match.groups()))


@dataclass(frozen=True)
class Call:
    body: bytes
    stream: Stream | None = None
    shows_usage: bool = True

    @cached_property
    def tally(self):
        """What this call adds to a run's summary."""
        output_tokens = self.stream.events if self.stream else ANSWER_TOKENS
        return {"modelCalls": 1, "inputTokens": INPUT_TOKENS, "outputTokens": output_tokens}


def small_call():
    return Call(_request([{"role": "user", "content": "Name a building that stands by the sea."}]))


def large_call(size=500_000):
    """A coding agent's long history: hundreds of messages, full of escapes, some of it not ASCII."""
    messages = []
    while size > 0:
        turn = _tool_turn(len(messages))
        messages += turn
        size -= len(encode(turn))
    return Call(_request(messages))


def stream_call(stream, *, asks_usage=True):
    options = {"stream_options": {"include_usage": True}} if asks_usage else {}
    body = _request([{"role": "user", "content": stream.prompt()}], stream=True, **options)
    return Call(body, stream, asks_usage)


def answer():
    message = {"role": "assistant", "content": f"A {WORD} stands by the sea.", "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    return _completion("chat.completion", [choice], usage=_usage(ANSWER_TOKENS))


def stream_events(stream, with_usage):
    """Return the first content event, those that then repeat in turn, and those that close the stream."""
    # Once usage is asked for, OpenAI puts a null `usage` on every other event.
    extra = {"usage": None} if with_usage else {}

    def event(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return b"data: %s\n\n" % _completion("chat.completion.chunk", [choice], **extra)

    content = f" {WORD}" + "." * stream.padding
    # LiteLLM ends a stream after 100 identical events.
    repeated = [event({"content": content + mark}) for mark in ",;:!"]
    closing = [event({}, "stop")]
    if with_usage:
        closing.append(b"data: %s\n\n" % _completion("chat.completion.chunk", [], usage=_usage(stream.events)))
    closing.append(b"data: [DONE]\n\n")
    return event({"role": "assistant", "content": content}), repeated, closing


def encode(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _request(messages, **options):
    system = {"role": "system", "content": "You are a careful assistant. Answer briefly."}
    return encode({"messages": [system, *messages], "model": MODEL, "temperature": 0.2, **options})


def _tool_turn(number):
    path = f"src/billing/invoice_{number}.py"
    source = "".join(
        f'def total_{number}_{line}(rows):\n\t"""Add up the "net" column."""\n'
        f'\treturn sum(float(re.sub(r"[^\\d.]", "", row["net"])) for row in rows[{line}:])\n\n'
        for line in range(4 + number % 11)
    )
    function = {"name": "read_file", "arguments": json.dumps({"path": path})}
    tool_call = {"id": f"call_{number:024d}", "type": "function", "function": function}
    return [
        {"role": "user", "content": f"Zoë says {path} prints “12,50 €” for 請求書 {number} 🙁 Why?"},
        {"role": "assistant", "content": "I'll read the file first.", "tool_calls": [tool_call]},
        {"role": "tool", "tool_call_id": tool_call["id"], "content": source},
    ]


def _completion(kind, choices, **extra):
    identity = {"id": "chatcmpl-B3nch0123456789abcdefghijklmn", "object": kind, "created": 1_750_000_000}
    origin = {
        "model": f"{MODEL}-2024-08-06",
        "service_tier": "default",
        "system_fingerprint": "fp_0123456789",
    }
    return encode({**identity, **origin, "choices": choices, **extra})


def _usage(output_tokens):
    return {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": output_tokens,
        "total_tokens": INPUT_TOKENS + output_tokens,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
    }
