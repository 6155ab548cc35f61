"""The Claude Agent SDK example of docs/tools.md, through the real SDK and Claude Code."""

import subprocess
import sys
from functools import partial

from tests.support.clients import ANSWER, SDK
from tests.support.tool_model import calling_reply, check_governed, write_agent

PREFIX = "mcp__mine__"


def test_the_agent_sdk_offers_calls_and_refuses_as_the_runtime_says(connect, provider, home):
    provider.respond = partial(calling_reply, prefix=PREFIX)
    write_agent(connect.folder)
    done = subprocess.run(
        [sys.executable, "with_claude.py"],
        cwd=connect.folder,
        env={**connect.environment, "PYTHONPATH": str(SDK)},
        input="",
        capture_output=True,
        text=True,
        timeout=110,
    )
    assert (done.returncode, done.stdout) == (0, f"{ANSWER}\n"), done.stderr
    requests = [request.json for request in provider.requests if PREFIX.encode() in request.body]
    check_governed(connect.folder, home, requests, PREFIX)
    blocks = [block for turn in requests[-1]["messages"] for block in turn["content"] if isinstance(block, dict)]
    assert {block["tool_use_id"] for block in blocks if block.get("is_error")} == {"call_1", "call_4"}
