"""Sends events to the hook as a client would, and reads what it leaves."""

import json
import subprocess
import sys

ENTRY = [sys.executable, "-I", "-m", "connect", "hook"]


def event(tool, arguments, cwd, client="claude", **fields):
    own = {"turn_id": "t1"} if client == "codex" else {}
    common = {"session_id": "s1", "cwd": str(cwd), "hook_event_name": "PreToolUse"}
    return {**common, **own, "tool_name": tool, "tool_input": arguments, **fields}


def send(connect, content, command=ENTRY, **variables):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    options = {"cwd": connect.folder, "env": connect.environment | variables, "timeout": 60}
    return subprocess.run(command, input=content, capture_output=True, **options)


def verdict(done):
    """`None` if the hook kept silent."""
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] if done.stdout else None


def audited(connect):
    return [json.loads(line) for line in connect("audit", "--json").stdout.splitlines()]
