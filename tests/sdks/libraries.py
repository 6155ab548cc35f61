"""Runs a script from `scripts/` under `connect run`, with the real libraries that `make sdks` installs.

A script tries each case that it is given twice: with a model named after the case, and with one that is not allowed.
"""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from tests.support.command import CONNECT

CHECKOUT = Path(__file__).parents[2]
INSTALLED = CHECKOUT / ".cache" / "sdks"
SCRIPTS = Path(__file__).with_name("scripts")
HELLO = "Hello there"
REFUSAL = "Connect refused this request: the model banned is not allowed"

_UNSHARE = ["unshare", "--map-root-user", "--net"]
_ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "PYTHONPATH": str(CHECKOUT),
    "OPENAI_API_KEY": "made-up-openai-key",
    "ANTHROPIC_API_KEY": "made-up-anthropic-key",
    "GEMINI_API_KEY": "made-up-gemini-key",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
}


@dataclass
class Outcome:
    results: dict
    """By case: what it returned or raised with the allowed model, and then with the other."""
    record: dict
    requests: list

    def charges(self, case):
        calls = (call for call in self.record["calls"] if call["model"] == f"ok-{case}")
        return [(call["inputTokens"], call["outputTokens"], call["estimated"]) for call in calls]

    def sent(self, case):
        names = (f'"ok-{case}"', f"/ok-{case}:")
        return [seen for seen in self.requests if any(name in seen["url"] + seen["body"] for name in names)]

    def observed(self, case):
        allowed, banned = self.results[case]
        urls = [seen["url"].replace(f"ok-{case}", "MODEL") for seen in self.sent(case)]
        return allowed, urls, self.charges(case), REFUSAL if REFUSAL in banned else banned


def _expected(url, result=HELLO, charges=((100, 20, False),)):
    return result, [url] * len(charges), list(charges), REFUSAL


def check_cases(folder, script, cases, **options):
    """Each case works, goes where it would have gone, is metered exactly, and shows a refusal after one request.

    `cases` gives each one's address, and then its result and its charges where those are not the usual ones.
    """
    outcome = run_agent(folder, script, cases, **options)
    expected = {case: _expected(*details) for case, details in cases.items()}
    wrong = {case: outcome.observed(case) for case in cases if outcome.observed(case) != expected[case]}
    assert not wrong, "\n".join(f"{case}: {seen}, not {expected[case]}" for case, seen in wrong.items())
    assert outcome.record["refusedCalls"] == len(cases)
    assert not [seen for seen in outcome.requests if "banned" in seen["url"] + seen["body"]]
    return outcome


def run_agent(folder, script, cases, *, env=None, flags=(), through=()):
    command = [*through, *_command(folder, script), *cases]
    run = [CONNECT, "run", "--allow-model", "ok-*", "--summary", "summary.json", *flags, "--", *command]
    done = subprocess.run(
        [*_UNSHARE, sys.executable, "-m", "tests.sdks.stand_in", *run],
        cwd=folder,
        env={**_ENVIRONMENT, "HOME": str(folder), "CONNECT_HOME": str(folder / "home"), **(env or {})},
        input="",
        capture_output=True,
        text=True,
        timeout=110,
    )
    assert done.returncode == 0, done.stderr
    files = ("results.json", "summary.json", "requests.json")
    return Outcome(*(json.loads((folder / name).read_text()) for name in files))


def _command(folder, script):
    runtime = "python" if script.endswith(".py") else "node"
    if not (INSTALLED / runtime / ".installed").exists():
        pytest.skip(f"the {runtime} libraries are not installed: run `make sdks`")
    if not _can_isolate():
        pytest.skip("real libraries run only in a network namespace, and `unshare` cannot make one here")
    if runtime == "python":
        return [INSTALLED / "python" / "bin" / "python", "-E", SCRIPTS / script]
    # Node looks for packages beside the script.
    (folder / "node_modules").symlink_to(INSTALLED / "node" / "node_modules")
    return [_node(), shutil.copy(SCRIPTS / script, folder)]


@cache
def _can_isolate():
    return bool(shutil.which("unshare")) and not subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode


@cache
def _node():
    """The program itself, since a version manager's shim fails in a clean environment."""
    return subprocess.check_output(["node", "-p", "process.execPath"], text=True).strip()
