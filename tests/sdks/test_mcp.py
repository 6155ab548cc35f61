"""The official MCP clients, through `connect mcp`, to real servers."""

import json
import shutil
import subprocess

import pytest

from tests.sdks.libraries import _UNSHARE, SCRIPTS, _can_isolate, _node
from tests.support.command import CONNECT
from tests.support.mcp_servers import (
    NODE_MODULES,
    PYTHON,
    REFUSED,
    decisions,
    node_server,
    skip_unless_installed,
    spans,
    working_in,
)
from tests.support.waiting import wait_until

HANDSHAKE, HANDSHAKE_FREE = "2025-11-25", "2026-07-28"


@pytest.fixture(params=["python-auto", "python-legacy", "typescript-auto", "typescript-legacy"])
def client(request):
    skip_unless_installed()
    if not _can_isolate():
        pytest.skip("real libraries run only in a network namespace, and `unshare` cannot make one here")
    return request.param


@pytest.fixture
def session(client, tmp_path, home):
    """Runs the client to its end, and returns what it saw."""
    language, mode = client.split("-")
    if language == "python":
        script = [PYTHON, SCRIPTS / "mcp_client.py"]
    else:
        # Node looks for packages beside the script.
        (tmp_path / "node_modules").symlink_to(NODE_MODULES)
        script = [_node(), shutil.copy(SCRIPTS / "mcp_client.mjs", tmp_path)]

    def run(rules, server, calls):
        # The clients pass only a few variables on, and CONNECT_HOME is not among them.
        gate = [CONNECT, "mcp", "--home", home, *rules, "--", *server]
        done = subprocess.run(
            [*_UNSHARE, *script, mode, json.dumps(calls), *gate],
            cwd=tmp_path,
            env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(tmp_path)},
            input="",
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
        wait_until(lambda: not working_in(tmp_path))
        return {**json.loads(done.stdout), "stderr": done.stderr}

    return run


def assert_refused(result, reason):
    assert (result["failed"], result["structured"]) == (True, None)
    assert result["text"].startswith(REFUSED + reason)


def test_server_everything_works_as_usual_but_for_a_denied_tool(session, connect):
    calls = [
        ("echo", {"message": "héllo ☃"}),
        ("trigger-long-running-operation", {"duration": 0.03, "steps": 3}),
        ("trigger-elicitation-request", {}),
        ("get-env", {}),
    ]
    seen = session(["--deny-tools", "get-env,mcp__demo__echo"], [_node(), node_server("everything")], calls)
    echoed, counted, asked, denied = seen["results"]
    assert (seen["revision"], "echo" in seen["tools"], "get-env" in seen["tools"]) == (HANDSHAKE, True, False)
    assert (echoed["text"], counted["progress"]) == ("Echo: héllo ☃", [1, 2, 3])
    assert "User provided the requested information" in asked["text"]
    assert_refused(denied, "get-env is denied by the user's policy")
    assert "The pattern mcp__demo__echo matches none of this server's tools" in seen["stderr"]
    assert decisions(connect) == [*((name, "allowed") for name, _ in calls[:3]), ("get-env", "tool_denied")]


def test_server_filesystem_is_held_to_a_ceiling_by_its_own_annotations(session, connect, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text(text := "A line of notes.\n" * 20_000)
    calls = [
        ("write_file", {"path": str(notes), "content": "Overwritten"}),
        ("create_directory", {"path": str(tmp_path / "made")}),
        ("read_text_file", {"path": str(notes)}),
    ]
    seen = session(["--max-danger", "mutating"], [_node(), node_server("filesystem"), tmp_path], calls)
    written, _, read = seen["results"]
    assert_refused(written, "write_file is graded destructive")
    assert (read["text"] == text, (tmp_path / "made").is_dir()) == (True, True)
    assert (len(seen["tools"]), {"write_file", "edit_file", "move_file"} & set(seen["tools"])) == (11, set())
    assert [code for _, code in decisions(connect)] == ["max_danger", "allowed", "allowed"]


def test_a_budget_is_exact_with_a_python_server_that_asks_for_input(session, client, connect, tmp_path):
    add = ("add", {"a": 2, "b": 3})
    rules = ["--name", "workshop", "--max-danger", "safe", "--max-tool-calls", "3"]
    calls = [("unannotated", {}), ("count", {}), add, ("greet", {}), add]
    seen = session(rules, [PYTHON, SCRIPTS / "mcp_server.py"], calls)
    unannotated, counted, added, greeted, over = seen["results"]
    modern = client.endswith("auto")
    assert (seen["revision"], seen["tools"]) == (HANDSHAKE_FREE if modern else HANDSHAKE, ["add", "count", "greet"])
    assert_refused(unannotated, "unannotated is graded destructive")
    assert not (tmp_path / "reached").exists()
    assert (counted["text"], counted["progress"]) == ("Counted in project", [1, 2, 3])
    # The retry of `greet` comes when the budget is already used up.
    assert (added["structured"], greeted["text"]) == ({"total": 5}, "Hello Ada")
    assert_refused(over, "add cannot run, as the limit of 3 tool calls is used up")
    assert [tool for tool, code in decisions(connect) if code == "retry"] == (["count", "greet"] if modern else [])

    runs = connect.json("runs", "--json")
    assert {run["status"] for run in runs} == {"succeeded"}
    # A client may start the command once more, only to learn its revision.
    (run,) = [run for run in runs if run["toolCalls"]]
    allowed = [(name, "allow", False) for name in ("count", "add", "greet")]
    assert spans(connect, run) == [("unannotated", "deny", True), *allowed, ("add", "deny", True)]
