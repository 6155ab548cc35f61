"""These need no real client."""

import shlex

import pytest

from connect.process.command import Command
from connect.run.clients.recognition import recognise


def recognised(line, **environment):
    return recognise(Command(shlex.split(line), {"PATH": "", **environment}))


@pytest.mark.parametrize(
    ("line", "client", "launcher", "arguments"),
    [
        ("/opt/claude/versions/2.1.0 -p hi", "claude", "/opt/claude/versions/2.1.0", "-p hi"),
        ("./codex-x86_64-unknown-linux-musl exec", "codex", "./codex-x86_64-unknown-linux-musl", "exec"),
        ("npx -y -p @openai/codex@1 codex -p work", "codex", "npx -y -p @openai/codex@1 codex", "-p work"),
        ("bunx --bun @openai/codex@latest exec", "codex", "bunx --bun @openai/codex@latest", "exec"),
        ("pnpm dlx @anthropic-ai/claude-code -p", "claude", "pnpm dlx @anthropic-ai/claude-code", "-p"),
        ("npm exec -- codex exec --json", "codex", "npm exec -- codex", "exec --json"),
        ("npm x @openai/codex exec -y -- --json", "codex", "npm x -y -- @openai/codex", "exec --json"),
        ("/usr/bin/env -- A=1 env node bin/codex.js hi", "codex", "node bin/codex.js", "hi"),
    ],
)
def test_a_clients_own_words_are_told_from_its_launchers(line, client, launcher, arguments):
    assert recognised(line)[:3] == (client, launcher.split(), arguments.split())


@pytest.mark.parametrize(
    "line", ["env", "npx", "npm exec", "echo claude", "npx eslint codex", "npm install @openai/codex", "claude-monitor"]
)
def test_other_commands_are_left_alone(line):
    assert recognised(line) is None


def test_what_env_would_do_is_done():
    invocation = recognised("env -uA --unset=B --chdir=there C=x=y claude", A="1", B="2")
    assert (invocation.environment, invocation.folder) == ({"PATH": "", "C": "x=y"}, "./there")
    assert recognised("env -i A=1 codex").environment == {"A": "1"}


def test_a_client_is_found_behind_wrappers(tmp_path):
    client = tmp_path / "codex"
    client.touch(mode=0o755)
    found = recognised(f"timeout -k 5 20 nice {client} exec", PATH="/usr/bin:/bin")
    assert found[:3] == ("codex", ["timeout", "-k", "5", "20", "nice", str(client)], ["exec"])
    assert recognised(f"timeout 20 echo {client}", PATH="/usr/bin:/bin") is None
