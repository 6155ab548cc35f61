import json
import subprocess

import psutil
import pytest

from tests.support.clients import (
    BIN,
    CLAUDE,
    LIMITED,
    REFUSAL,
    assert_metered,
    assert_not_started,
    claude_settings,
    posts,
    write,
)
from tests.support.company import PrivateAuthority, company_proxy
from tests.support.provider import Provider
from tests.support.replies import event, message_events, stream_reply, usual_reply

USER = ".claude/settings.json"
WEAKEST_FIRST = [".claude.json", USER, "project/.claude/settings.json", "project/.claude/settings.local.json"]


@pytest.mark.parametrize("count", range(5), ids=["environment", "state", "user", "project", "local"])
def test_the_url_that_it_would_have_used_stays_the_upstream(connect, provider, tmp_path, count):
    for number, name in enumerate(WEAKEST_FIRST[:count], 1):
        write(tmp_path / name, claude_settings(f"{provider.url}/{number}", ANTHROPIC_AUTH_TOKEN=f"token-{number}"))
    assert_metered(connect.run(*LIMITED, command=CLAUDE))
    assert posts(provider) == [f"/{count}/v1/messages" if count else "/v1/messages"]
    assert provider.requests[0].headers["authorization"] == (f"Bearer token-{count}" if count else None)
    for number, name in enumerate(WEAKEST_FIRST[1:count], 2):
        assert json.loads((tmp_path / name).read_text())["env"]["ANTHROPIC_BASE_URL"] == f"{provider.url}/{number}"


def test_local_settings_are_found_from_below_the_top_of_a_worktree(connect, provider, tmp_path):
    git = "git init main && cd main && git -c user.name=a -c user.email=a@b commit --allow-empty -m a"
    options = {"cwd": tmp_path, "env": connect.environment, "capture_output": True}
    subprocess.run(f"{git} && git worktree add ../project", shell=True, check=True, **options)
    write(tmp_path / "main/.claude/settings.local.json", claude_settings(f"{provider.url}/main"))
    (connect.folder / "below").mkdir()
    assert_metered(connect.run(command=["env", "-C", "below", *CLAUDE]))
    assert posts(provider) == ["/main/v1/messages"]


def test_a_moved_config_folder_and_chosen_sources_are_followed(connect, provider, tmp_path):
    write(tmp_path / "moved/settings.json", claude_settings(f"{provider.url}/moved"))
    for name in WEAKEST_FIRST:
        write(tmp_path / name, claude_settings(f"{provider.url}/wrong"))
    moved = {"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")}
    assert_metered(connect.run(command=[*CLAUDE, "--setting-sources", "user"], env=moved))
    assert posts(provider) == ["/moved/v1/messages"]


@pytest.mark.parametrize(
    ("encoding", "before", "used"), [("utf-8-sig", "", "/user"), ("utf-16", "", "/user"), ("utf-8", "// mine\n", "")]
)
def test_a_settings_file_is_read_as_the_client_reads_it(connect, provider, tmp_path, encoding, before, used):
    write(tmp_path / USER, (before + json.dumps(claude_settings(f"{provider.url}/user"))).encode(encoding))
    options = {"cwd": connect.folder, "env": connect.environment, "capture_output": True}
    subprocess.run(CLAUDE, input=b"", check=True, **options)
    assert_metered(connect.run(command=CLAUDE))
    assert posts(provider) == [f"{used}/v1/messages"] * 2


@pytest.mark.parametrize("inline", [True, False])
def test_the_users_own_flag_is_merged_and_no_secret_is_on_the_command_line(connect, provider, inline):
    own = {**claude_settings(f"{provider.url}/own", ANTHROPIC_AUTH_TOKEN="own-token"), "model": "claude-mine"}
    value = json.dumps(own) if inline else str(write(connect.folder / "own.json", own))
    lines = []

    def respond(request):
        below = psutil.Process(run.process.pid).children(recursive=True)
        lines.extend(" ".join(process.cmdline()) for process in below if "claude" in process.name())
        return usual_reply(request)

    provider.respond = respond
    run = connect.start(command=["claude", "--settings", "{}", "-p", f"--settings={value}", "--", "--settings"])
    assert_metered(run.wait())
    [request] = provider.requests
    assert (request.headers["authorization"], request.json["model"]) == ("Bearer own-token", "claude-mine")
    assert posts(provider) == ["/own/v1/messages"]
    assert lines
    assert [line for line in lines if "own-token" in line or "127.0.0.1" in line] == []


def test_a_value_that_would_void_our_flag_with_the_users_own_stops_a_limited_run(connect, provider, tmp_path):
    write(tmp_path / USER, claude_settings(f"{provider.url}/user"))
    assert_not_started(connect.run(*LIMITED, command=[*CLAUDE, "--settings", '{"model": 5}']), "rejects")
    assert_metered(connect.run(*LIMITED, command=[*CLAUDE, "--settings", '{"model": "claude-x"}']))


def test_where_a_host_program_manages_the_provider_settings_do_not_choose_it(connect, provider, tmp_path):
    write(tmp_path / USER, claude_settings(f"{provider.url}/user"))
    host = ["env", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST=1", f"ANTHROPIC_BASE_URL={provider.url}/host"]
    assert_metered(connect.run(command=[*host, *CLAUDE]))
    assert posts(provider) == ["/host/v1/messages"]


def test_a_deny_rule_in_the_users_own_file_still_starts_from_that_file(connect, provider):
    secret = write(connect.folder / "conf/secret.txt", "the-secret-text")
    write(connect.folder / "conf/own.json", {"permissions": {"deny": ["Read(/secret.txt)"]}})

    def respond(request):
        if len(provider.requests) > 1:
            return usual_reply(request)
        opening, *_, stop = message_events("claude-x", {"input_tokens": 100, "output_tokens": 20})
        block = {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"file_path": str(secret)})}
        items = [
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}},
        ]
        return stream_reply([opening, *(event(item, named=True) for item in items), stop])

    provider.respond = respond
    assert_metered(connect.run(command=[*CLAUDE, "--settings", "conf/own.json"]), calls=2)
    assert b"the-secret-text" not in provider.requests[1].body
    assert b"denied" in provider.requests[1].body


@pytest.mark.parametrize(
    ("words", "shown"), [("--version", "Claude Code"), ("mcp list", "No MCP servers"), ("logs none", "none")]
)
def test_commands_that_call_no_model_work_even_where_calls_could_not_be_metered(connect, provider, words, shown):
    run = connect.run(*LIMITED, command=["claude", *words.split()], env={"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert shown in run.stdout + run.stderr
    assert provider.requests == []


@pytest.mark.parametrize("limit", [("--max-model-calls", "0"), ("--allow-model", "claude-haiku-*")])
def test_a_refusal_is_shown_after_one_request_with_no_change_of_model(connect, provider, limit):
    run = connect.run(*limit, "--on-limit", "block", command=CLAUDE)
    assert (run.status, REFUSAL in run.stdout, run.record["refusedCalls"], posts(provider)) == (1, True, 1, [])


VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}
FOUNDRY = {"CLAUDE_CODE_USE_FOUNDRY": True, "ANTHROPIC_FOUNDRY_API_KEY": "made-up"}


@pytest.mark.parametrize(
    ("variables", "host", "start"),
    [
        ({}, "api.anthropic.com", "/v1/messages"),
        ({**VERTEX, "CLOUD_ML_REGION": "us-east5"}, "us-east5-aiplatform.googleapis.com", "/v1/projects/p/"),
        ({**VERTEX, "CLOUD_ML_REGION": "eu"}, "aiplatform.eu.rep.googleapis.com", "/v1/projects/p/"),
        ({**FOUNDRY, "ANTHROPIC_FOUNDRY_RESOURCE": "r"}, "r.services.ai.azure.com", "/anthropic/v1/messages"),
    ],
    ids=["anthropic", "vertex", "vertex-eu", "foundry"],
)
def test_each_mode_is_metered_through_the_proxy_and_roots_in_its_settings(connect, tmp_path, variables, host, start):
    authority = PrivateAuthority(tmp_path)
    with Provider(authority.server_context(host)) as provider, company_proxy({f"{host}:443": provider.port}) as proxy:
        provider.respond = lambda _: stream_reply(message_events("m", {"input_tokens": 100, "output_tokens": 20}))
        network = dict.fromkeys(["HTTPS_PROXY", "HTTP_PROXY"], f"http://{proxy.address}")
        write(tmp_path / USER, {"env": {**variables, **network, "NODE_EXTRA_CA_CERTS": authority.file}})
        run = connect.run(*LIMITED, command=[*CLAUDE, "--model", "claude-opus-5-6"], env={"ANTHROPIC_BASE_URL": None})
    assert posts(provider), run.stdout + run.stderr
    assert_metered(run, calls=len(posts(provider)))
    assert all(path.startswith(start) for path in posts(provider))


@pytest.mark.parametrize(
    ("settings", "flags", "reason"),
    [
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, [], "Amazon Bedrock"),
        ({"ANTHROPIC_UNIX_SOCKET": "socket"}, [], "ANTHROPIC_UNIX_SOCKET"),
        ({"ANTHROPIC_BASE_URL": "nonsense"}, [], "must be an http"),
        ({}, ["--bg"], "outside this run"),
        ({}, ["--settings", "missing.json"], "missing.json"),
    ],
)
def test_a_run_with_model_limits_does_not_start_what_it_cannot_meter(connect, tmp_path, settings, flags, reason):
    write(tmp_path / USER, {"env": settings})
    assert_not_started(connect.run(*LIMITED, command=[*CLAUDE, *flags]), reason)


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d/10-url.json"])
def test_managed_settings_stop_a_limited_run_and_are_warned_of_in_any_other(connect, provider, etc, name):
    write(etc / "claude-code" / name, claude_settings(f"{provider.url}/managed"))
    assert_not_started(connect.run(*LIMITED, command=CLAUDE), name)
    run = connect.run(command=CLAUDE)
    assert (run.status, "cannot be metered" in run.stderr, posts(provider)) == (0, True, ["/managed/v1/messages"])


def test_a_wrapper_that_picks_its_own_server_is_not_overruled(connect, provider):
    script = f'#!/bin/sh\nANTHROPIC_BASE_URL={provider.url}/wrapped exec {BIN}/claude "$@"\n'
    write(connect.folder / "claude", script).chmod(0o700)
    assert_not_started(connect.run(*LIMITED, command=["./claude", "-p", "hi"]), "sets ANTHROPIC_BASE_URL")
