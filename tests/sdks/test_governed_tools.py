"""The framework examples of docs/tools.md, through the real frameworks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sdks.libraries import _ENVIRONMENT, _UNSHARE, HELLO, INSTALLED, _can_isolate, _node
from tests.support.tool_model import check_governed, write_agent

PACKAGES = {
    "with_openai.py": "python/lib/*/site-packages/agents",
    "with_langchain.py": "python/lib/*/site-packages/langchain",
    "with_vercel.mjs": "node/node_modules/@ai-sdk/mcp",
}


def run_example(folder, home, example, change=str):
    if not any(INSTALLED.glob(PACKAGES[example])):
        pytest.skip(f"the framework of {example} is not installed: run `make sdks`")
    if not _can_isolate():
        pytest.skip("real libraries run only in a network namespace, and `unshare` cannot make one here")
    write_agent(folder)
    (folder / example).write_text(change((folder / example).read_text()))
    (folder / "node_modules").symlink_to(INSTALLED / "node/node_modules")
    program = INSTALLED / "python/bin/python" if example.endswith(".py") else _node()
    path = f"{Path(sys.executable).parent}:{_ENVIRONMENT['PATH']}"
    # The frameworks' environment has no platformdirs, which CONNECT_HOME makes needless.
    done = subprocess.run(
        [*_UNSHARE, sys.executable, "-m", "tests.support.tool_model", program, example],
        cwd=folder,
        env={**_ENVIRONMENT, "PATH": path, "HOME": str(folder), "CONNECT_HOME": str(home)},
        input="",
        capture_output=True,
        text=True,
        timeout=110,
    )
    assert (done.returncode, done.stdout) == (0, f"{HELLO}\n"), done.stderr
    check_governed(folder, home, json.loads((folder / "requests.json").read_text()))


@pytest.mark.parametrize("example", PACKAGES)
def test_a_framework_offers_calls_and_refuses_as_the_runtime_says(tmp_path, home, example):
    run_example(tmp_path, home, example)


def test_langchain_calls_asynchronously_and_marks_errors(tmp_path, home):
    def asynchronous(text):
        return text.partition("print(")[0] + (
            "import asyncio\n"
            "messages = asyncio.run(agent.ainvoke({'messages': 'Go'}))['messages']\n"
            "assert [m.name for m in messages if m.type == 'tool' and m.status == 'error'] == ['add', 'wipe']\n"
            "print(messages[-1].text)\n"
        )

    run_example(tmp_path, home, "with_langchain.py", asynchronous)
