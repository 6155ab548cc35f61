"""The real Claude Code and Codex, as `make clients` installs them."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".cache" / "clients"
BIN = FOLDER / "node_modules" / ".bin"
SDK = FOLDER / "python"

CLAUDE = ["claude", "-p", "Say hi"]
CODEX = ["codex", "exec", "--skip-git-repo-check", "Say hi"]
LIMITED = ("--max-model-calls", "20")
ANSWER = "Hello there"
REFUSAL = "Connect refused this request"

QUIET_CODEX = """
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false, daemon_updates = false }
"""


def why_unavailable():
    if not (FOLDER / ".installed").exists():
        return "Claude Code and Codex are not installed: run `make test-clients`, which needs npm"
    if not Path("/etc/connect-tests").exists() or [name for _, name in socket.if_nameindex()] != ["lo"]:
        return "real clients run only in a loopback-only namespace: run `make test-clients`, which needs `unshare`"
    return None


def client_path():
    """With the real `node`, since a version manager's shim fails in a clean environment."""
    node = subprocess.run(["node", "-p", "process.execPath"], capture_output=True, text=True, check=True).stdout
    return f"{BIN}:{Path(node.strip()).parent}:/usr/bin:/bin"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def claude_settings(url, **variables):
    return {"env": {"ANTHROPIC_BASE_URL": url, **variables}}


def codex_provider(url, name="mine"):
    return f'model_provider = "{name}"\n[model_providers."{name}"]\nname = "Mine"\nbase_url = "{url}"\n'


def configure_codex(home, text):
    return write(home / "config.toml", QUIET_CODEX + text)


def posts(provider):
    return [request.path.partition("?")[0] for request in provider.requests if request.method == "POST"]


def assert_metered(run, calls=1):
    assert (run.status, ANSWER in run.stdout) == (0, True), run.stdout + run.stderr
    assert (run.record["modelCalls"], run.record["totalTokens"]) == (calls, 120 * calls)


def assert_not_started(run, *words):
    assert run.status == 2, run.stdout + run.stderr
    assert [word for word in ("cannot be metered", *words) if word not in run.stderr] == []


def has(program):
    return shutil.which(program) is not None
