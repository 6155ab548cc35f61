"""Runs the demo's agent through the real `connect run`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from connect.demo.provider import stand_in_provider

_OPTIONS = ("--agent", "demo", "--max-cost-usd", "0.50", "--policy", "policy.json")


def show_demo(home: str | None) -> int:
    """Returns the run's exit status."""
    print("A runaway agent is about to call a stand-in provider on this machine, for ever.\n", file=sys.stderr)
    print(f"$ connect run {' '.join(_OPTIONS)} -- python agent.py", file=sys.stderr, flush=True)
    with stand_in_provider() as url, tempfile.TemporaryDirectory() as scratch:
        environment = {name: value for name, value in os.environ.items() if not _steers_calls(name)}
        environment["OPENAI_BASE_URL"] = url
        connect = [sys.executable, "-P", "-m", "connect", "--home", os.path.abspath(home or scratch)]
        command = [*connect, "run", *_OPTIONS, "--", sys.executable, "-I", "agent.py"]
        return subprocess.run(command, cwd=Path(__file__).parent, env=environment, check=False).returncode


def _steers_calls(variable: str) -> bool:
    return variable.startswith(("OPENAI_", "ANTHROPIC_")) or variable.upper().endswith("_PROXY")
