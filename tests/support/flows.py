"""Saved flows, the viewer of `--inspect`, and a reply worth looking at."""

import re

from mitmproxy.io import FlowReader

from tests.support.replies import chat_chunk, chat_usage, event


def read_flows(path):
    with open(path, "rb") as file:
        return list(FlowReader(file).stream())


def viewer_url(run):
    return re.search(r"http://127\.0\.0\.1:\d+/\?token=\w+", run.process.stderr.readline())[0]


def tool_call_events(model="gpt-4o"):
    def calling(**call):
        return {**chat_chunk(model), "choices": [{"index": 0, "delta": {"tool_calls": [{"index": 0, **call}]}}]}

    chunks = [
        *(chat_chunk(model, word) for word in ("I will look", " up the", " weather.")),
        calling(id="call_1", function={"name": "get_weather", "arguments": ""}),
        *(calling(function={"arguments": piece}) for piece in ('{"city":"Os', 'lo","days":3}')),
        chat_chunk(model, finish="tool_calls"),
        {**chat_chunk(model), "choices": [], "usage": chat_usage()},
    ]
    return [*map(event, chunks), event("[DONE]")]
