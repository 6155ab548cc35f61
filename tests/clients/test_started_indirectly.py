"""Through links, package runners, scripts, the Agent SDK and other runs."""

import json
import shlex

import pytest

from tests.support.clients import (
    ANSWER,
    BIN,
    CLAUDE,
    CODEX,
    FOLDER,
    LIMITED,
    REFUSAL,
    SDK,
    assert_metered,
    claude_settings,
    codex_provider,
    configure_codex,
    posts,
    write,
)
from tests.support.command import CONNECT, python
from tests.support.company import PrivateAuthority, company_proxy
from tests.support.provider import Provider

BOTH = pytest.mark.parametrize("client", [CLAUDE, CODEX], ids=["claude", "codex"])
AGENT = """
    import asyncio, sys
    from claude_agent_sdk import ClaudeAgentOptions, query

    async def main():
        async for message in query(prompt="Say hi", options=ClaudeAgentOptions({options})):
            print(getattr(message, "result", ""))

    asyncio.run(main())
"""


@pytest.fixture(autouse=True)
def settings_that_go_around_the_gateway(connect, provider, tmp_path):
    write(tmp_path / ".claude/settings.json", claude_settings(f"{provider.url}/user"))
    configure_codex(tmp_path / ".codex", codex_provider(f"{provider.url}/user"))


@BOTH
def test_by_a_link_of_another_name_behind_env(connect, client):
    (connect.folder / "helper").symlink_to(BIN / client[0])
    assert_metered(connect.run(command=["env", "-u", "LANG", "A=b", "./helper", *client[1:]]))


@pytest.mark.parametrize(
    "command",
    [
        ["npx", "-y", "@anthropic-ai/claude-code@2.1.358", *CLAUDE[1:]],
        ["npm", "exec", "--yes", "@openai/codex", "--", *CODEX[1:]],
    ],
    ids=["npx", "npm-exec"],
)
def test_through_a_package_runner(connect, command):
    (connect.folder / "node_modules").symlink_to(FOLDER / "node_modules")
    write(connect.folder / "package.json", (FOLDER / "package.json").read_text())
    assert_metered(connect.run(command=command))


@BOTH
def test_a_loop_in_a_script_is_stopped_at_its_limit(connect, provider, client):
    write(connect.folder / "loop.sh", f"for turn in 1 2 3 4; do {shlex.join(client)}; done")
    run = connect.run("--max-model-calls", "2", command=["bash", "loop.sh"])
    assert (run.status, run.record["modelCalls"], len(posts(provider))) == (124, 2, 2)


def test_a_script_can_choose_its_own_folder_and_is_told_what_cannot_be_metered(connect, provider):
    write(connect.folder / "other/.claude/settings.json", claude_settings(f"{provider.url}/other"))
    line = f"cd other; CLAUDE_CODE_USE_BEDROCK=1 claude -p hi || {shlex.join(CLAUDE)}"
    run = connect.run(*LIMITED, command=["sh", "-c", line])
    assert_metered(run)
    assert (posts(provider), "Amazon Bedrock" in run.stderr) == (["/other/v1/messages"], True)


@BOTH
def test_a_wrapper_that_looks_for_the_next_program_of_its_name_does_not_loop(connect, client):
    script = f'#!/bin/bash\nexec "$(type -ap {client[0]} | grep -vxF "$0" | head -1)" "$@"\n'
    wrapper = write(connect.folder / "bin" / client[0], script)
    wrapper.chmod(0o700)
    path = {"PATH": f"{wrapper.parent}:{connect.environment['PATH']}"}
    assert_metered(connect.run("--max-runtime", "60s", command=client, env=path))


@BOTH
def test_in_a_run_inside_a_run_both_count_each_call_once_and_either_limit_holds(connect, provider, client):
    def nested(outer, inner):
        twice = ["sh", "-c", f"{shlex.join(client)}; {shlex.join(client)}"] if inner == "1" else client
        flags = ["--on-limit", "block", "--max-model-calls"]
        inside = [CONNECT, "run", *flags, inner, "--summary", "inner.json", "--", *twice]
        run = connect.run(*flags, outer, command=inside)
        assert REFUSAL in run.stdout + run.stderr
        return run.record["modelCalls"], json.loads((connect.folder / "inner.json").read_text())["modelCalls"]

    assert nested(outer="5", inner="1") == (1, 1)
    assert nested(outer="0", inner="5") == (0, 1)
    assert len(posts(provider)) == 1


def test_a_url_from_the_environment_passes_each_of_two_runs_once(connect, tmp_path):
    (tmp_path / ".claude/settings.json").unlink()
    assert_metered(connect.run(command=[CONNECT, "run", "--", *CLAUDE]))


@BOTH
def test_under_intercept_each_call_is_counted_once(connect, client):
    assert_metered(connect.run("--intercept", *LIMITED, command=client))


@pytest.mark.parametrize(("options", "path"), [("", "/user/v1/messages"), ("setting_sources=[]", "/v1/messages")])
def test_the_agent_sdk_is_metered_where_it_would_have_gone(connect, provider, options, path):
    run = connect.run(*LIMITED, command=python(AGENT.format(options=options)), env={"PYTHONPATH": str(SDK)})
    assert_metered(run)
    assert posts(provider) == [path]


def test_the_agent_sdk_shows_a_refusal_and_the_users_sitecustomize_still_runs(connect, provider):
    write(connect.folder / "site/sitecustomize.py", "print('customised')")
    flags, path = ("--max-model-calls", "0", "--on-limit", "block"), {"PYTHONPATH": f"site:{SDK}"}
    run = connect.run(*flags, command=python(AGENT.format(options="")), env=path)
    assert [word in run.stdout for word in ("customised", REFUSAL, ANSWER)] == [True, True, False]
    assert (run.record["refusedCalls"], posts(provider)) == (1, [])


@BOTH
def test_intercept_holds_a_client_that_a_script_starts_by_its_path(connect, tmp_path, client):
    authority = PrivateAuthority(tmp_path)
    with Provider(authority.server_context("llm.test")) as far, company_proxy({"llm.test:443": far.port}) as proxy:
        write(tmp_path / ".claude/settings.json", claude_settings("https://llm.test"))
        configure_codex(tmp_path / ".codex", codex_provider("https://llm.test"))
        run = connect.run(
            "--intercept",
            *LIMITED,
            command=["sh", "-c", f"{BIN}/{shlex.join(client)}"],
            policy={"upstreams": {"mine": {"url": "https://llm.test", "kind": "openai"}}},
            env={"HTTPS_PROXY": f"http://{proxy.address}", "SSL_CERT_FILE": authority.file},
        )
    assert_metered(run)
