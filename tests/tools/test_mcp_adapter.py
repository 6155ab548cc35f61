import asyncio
import sys

import psutil
import pytest
from mcp import Client, types
from mcp.server import Server

from connect.frameworks.mcp import adopt, as_server
from connect.tools import Discovery, Execution, Restriction, Runtime, tool

THIRD_PARTY = """
import asyncio, os
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")
READS = ToolAnnotations(read_only_hint=True)

@server.tool(name="notes.pid", annotations=READS)
def pid() -> int: return os.getpid()

@server.tool(annotations=READS)
async def hang(): await asyncio.Event().wait()

@server.tool(annotations=READS)
def crash(): os._exit(1)

@server.tool(annotations=ToolAnnotations(destructive_hint=False))
def append() -> str: return "appended"

@server.tool()
def erase(title: str) -> str: return "erased"

server.run()
"""
COMMAND = [sys.executable, "-c", THIRD_PARTY]


@pytest.fixture(scope="module")
def adopted():
    with adopt(COMMAND, prefix="n_") as tools:
        yield tools


def test_adopted_tools_are_prefixed_and_graded(adopted):
    grades = {"n_notes_pid": "safe", "n_hang": "safe", "n_crash": "safe", "n_append": "mutating"}
    assert {made.name: made.grade for made in adopted} == {**grades, "n_erase": "destructive"}


@pytest.mark.parametrize("layers", [[], [Restriction()], [Restriction(grades={"*": "safe"})]])
def test_without_confirm_only_read_only_tools_run(adopted, layers):
    codes = [Runtime(adopted, layers).invoke_sync(name).code for name in ("n_notes_pid", "n_append", "n_erase")]
    assert codes == [None, "approval_unavailable", "approval_unavailable"]


def test_confirm_is_asked_once_for_each_call(adopted):
    answers = iter([True, False, True])
    runtime = Runtime(adopted, [Restriction(max_danger="safe", confirm=lambda *_: next(answers))])
    first, second, third = (runtime.invoke_sync("n_erase", given) for given in ({"title": "a"}, {"title": "a"}, {}))
    assert (first.text, first.structured_content) == ("erased", {"result": "erased"})
    assert (second.code, third.code) == ("approval_denied", "tool_error")


def test_a_server_is_still_usable_after_a_timeout(adopted):
    assert Runtime(adopted, [Execution(timeout=0.05)]).invoke_sync("n_hang").code == "timeout"
    assert not Runtime(adopted).invoke_sync("n_notes_pid").is_error


def test_leaving_the_block_ends_the_server_and_its_open_calls():
    async def main():
        async with adopt(COMMAND, prefix="") as tools:
            runtime = Runtime(tools)
            hanging = asyncio.create_task(runtime.invoke("hang"))
            await asyncio.sleep(0)
            pid = int(runtime.invoke_sync("notes_pid").text)
        return pid, await hanging, await runtime.invoke("notes_pid")

    pid, *results = asyncio.run(main())
    assert (psutil.pid_exists(pid), [result.is_error for result in results]) == (False, [True, True])


def test_a_server_that_dies_gives_errors():
    with adopt(COMMAND, prefix="") as tools:
        assert [Runtime(tools).invoke_sync(name).code for name in ("crash", "notes_pid")] == ["exception"] * 2


@pytest.mark.parametrize("command", [["false"], ["/no/such/server"], ["sh", "-c", "cat > /dev/null; true"]])
def test_a_server_that_does_not_answer_is_an_error(command):
    with pytest.raises(ConnectionError, match="adopted as 'n_'"), adopt(command, prefix="n_", timeout=0.3):
        pass


def test_every_page_of_a_list_is_adopted():
    async def list_tools(_, params):
        last = params is not None and params.cursor == ""
        listed = types.Tool(name="two" if last else "one", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[listed], next_cursor=None if last else "")

    with adopt(Client(Server("paged", on_list_tools=list_tools)), prefix="") as tools:
        assert [made.name for made in tools] == ["one", "two"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_served_runtime_lists_and_refuses_for_its_context(mode):
    tools = [tool(lambda: "mine", name=name, grade="safe") for name in ("ada", "bob")]
    server = as_server(Runtime(tools, [Discovery(lambda made, user: made.name == user)]), context="ada")

    async def main():
        async with Client(server, mode=mode) as client:
            return (await client.list_tools()).tools, [await client.call_tool(name) for name in ("ada", "bob")]

    [listed], results = asyncio.run(main())
    assert (listed.name, listed.annotations.read_only_hint) == ("ada", True)
    assert [result.is_error for result in results] == [False, True]


def test_a_tool_that_prints_does_not_spoil_the_stream():
    script = (
        "from connect.frameworks.mcp import serve; from connect.tools import *;"
        "serve(Runtime([tool(lambda: print('noise', end='', flush=True) or 'said', name='say', grade='safe')]))"
    )
    with adopt([sys.executable, "-c", script], prefix="") as tools:
        assert Runtime(tools, [Execution(timeout=30)]).invoke_sync("say").text == "said"
