import asyncio
import subprocess
import sys

import anyio
import psutil
import pytest

from connect.tools import Runtime, bash_tool
from tests.support.processes import alive
from tests.support.waiting import wait_until

# An orphan in a session of its own, with no environment, that ignores SIGTERM.
ESCAPE = (
    """(env -i setsid sh -c 'trap "" TERM; echo $$ > pid; exec sleep 100' &); until [ -s pid ]; do sleep 0.01; done"""
)


def bash(folder, command, **options):
    return Runtime([bash_tool(folder, **options)]).invoke_sync("bash", {"command": command})


def escaped(folder):
    return int(wait_until(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))


def test_output_errors_and_status_reach_the_model(tmp_path):
    result = bash(tmp_path, "pwd; cat; echo $WORD >&2; exit 3", environment={"WORD": "oh", "PATH": "/usr/bin:/bin"})
    assert (result.is_error, result.text) == (True, f"{tmp_path}\noh\n\n[Exit status 3]")
    assert "could not be started" in bash(tmp_path, "\0").text


def test_long_output_keeps_its_start_and_end(tmp_path):
    assert bash(tmp_path, "seq 100000", max_bytes=14).text == "1\n2\n3\n4\n[588,881 bytes left out]\n100000\n"


def test_a_finished_command_leaves_nothing_behind(tmp_path):
    assert not bash(tmp_path, ESCAPE).is_error
    assert not psutil.pid_exists(escaped(tmp_path))


def test_a_timeout_ends_the_whole_tree_and_no_other_child(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as living, subprocess.Popen(["false"]) as dead:
        runtime = Runtime([bash_tool(tmp_path, timeout=2)])
        result = runtime.invoke_sync("bash", {"command": f"{ESCAPE}; echo begun; sleep 100", "timeout": 999})
        assert (result.code, result.text) == ("timeout", "begun\n\n[Timed out after 2 s, and was ended]")
        assert not psutil.pid_exists(escaped(tmp_path))
        assert (living.poll(), dead.wait()) == (None, 1)


@pytest.mark.parametrize("repeatedly", [False, True], ids=["asyncio", "anyio"])
def test_cancelling_ends_the_whole_tree(tmp_path, repeatedly):
    runtime = Runtime([bash_tool(tmp_path)])

    async def main():
        async with anyio.create_task_group() if repeatedly else asyncio.TaskGroup() as group:
            arguments = ("bash", {"command": f"{ESCAPE}; sleep 100"})
            if repeatedly:
                group.start_soon(runtime.invoke, *arguments)
            work = group.cancel_scope if repeatedly else group.create_task(runtime.invoke(*arguments))
            process = psutil.Process(await asyncio.to_thread(escaped, tmp_path))
            work.cancel()
        return process

    process = asyncio.run(main())
    wait_until(lambda: not alive([process]), 10)


def test_the_tree_ends_when_the_program_is_killed(tmp_path):
    script = (
        "import sys; from connect.tools import *; Runtime([bash_tool('.')]).invoke_sync('bash', {'command': input()})"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdin=subprocess.PIPE, text=True) as program:
        print(f"{ESCAPE}; sleep 100", file=program.stdin, flush=True)
        process = psutil.Process(escaped(tmp_path))
        program.kill()
    wait_until(lambda: not alive([process]))


def test_a_command_that_signals_its_group_reaches_only_itself(tmp_path):
    assert bash(tmp_path, "kill 0").text == "[Exit status 143]"
