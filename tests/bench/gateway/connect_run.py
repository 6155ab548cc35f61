"""Run Connect as a user does, and hold its summary against what was really sent."""

import json
import math
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..processes import Tree
from . import traffic
from .client import Target

PRICE = {"inputPerMTok": 2.5, "outputPerMTok": 10}
# Every limit is checked on every call, and none is reached.
POLICY = {
    "maxRuntime": "30m",
    "maxCostUsd": 100_000,
    "maxTotalTokens": 1_000_000_000,
    "maxModelCalls": 10_000_000,
    "allowModels": [f"{traffic.MODEL}*"],
    "prices": {f"{traffic.MODEL}*": PRICE},
}
IDLE_COMMAND = ["sh", "-c", 'echo "$$ $OPENAI_BASE_URL"; read -r line; exit 0']


@dataclass
class Configuration:
    """One way to run Connect, which is one column of the table."""

    name: str
    executable: Path
    flags: list
    policy: dict
    upstream: str
    scratch: Path

    def __post_init__(self):
        # Shared by its runs, as a user's home is: only the first one creates the ledger.
        self._home = Path(tempfile.mkdtemp(dir=self.scratch))
        self._policy = self._home / "policy.json"
        self._policy.write_text(json.dumps(self.policy))
        self._summary = self._home / "summary.json"

    def start(self, command):
        self._summary.unlink(missing_ok=True)
        options = ["--policy", self._policy, "--quiet", "--summary", self._summary, *self.flags]
        return Tree(
            self.name,
            [self.executable, "run", *options, "--", *command],
            self._home,
            piped=True,
            CONNECT_HOME=str(self._home / "connect"),
            OPENAI_BASE_URL=self.upstream,
            OPENAI_API_KEY=traffic.KEY,
        )

    @contextmanager
    def gateway(self):
        """A run whose command only waits, so that the load client can use its gateway."""
        with self.start(IDLE_COMMAND) as tree:
            command_pid, base_url = tree.read_line().split()
            tree.uncounted.add(int(command_pid))
            target = Target(self.name, base_url, tree)
            yield target
            self.finish(tree, target.answered)

    def finish(self, tree, answered):
        """End the run, and fail unless it metered exactly the answered calls."""
        tree.finish()
        if not self._summary.exists():
            raise tree.failure("wrote no summary")
        summary = json.loads(self._summary.read_text())
        cost = (
            answered["inputTokens"] * PRICE["inputPerMTok"] + answered["outputTokens"] * PRICE["outputPerMTok"]
        ) / 1e6
        calls = summary["calls"]
        found = {**summary, "listed": len(calls), "estimated": sum(call["estimated"] for call in calls)}
        expected = {**answered, "listed": answered["modelCalls"], "estimated": 0, "refusedCalls": 0}
        wrong = [f"{key} {found[key]}, not {value}" for key, value in expected.items() if found[key] != value]
        if not math.isclose(summary["costUsd"] or 0, cost, abs_tol=1e-6):
            wrong.append(f"costUsd {summary['costUsd']}, not {cost}")
        if wrong:
            raise tree.failure(f"metered wrongly: {'; '.join(wrong)}")
