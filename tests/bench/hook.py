"""The whole process of a PreToolUse hook, from its start to its exit."""

import json
import subprocess
from functools import partial
from time import perf_counter
from typing import NamedTuple

from . import BenchError, isolation, peers, rounds
from .report import Goal, Row, Table

ROUNDS = 41
PEERS = ["cc-safety-net"]
PEER = "cc-safety-net"
HALF, FASTER = Goal("≤", 0.5, of=PEER), Goal("<", 1, of=PEER)
POLICY = {"tools": {"deny": ["move_*", "Read(.env)"], "grades": {"Bash(make deploy*)": "destructive"}}}
COMMIT = "git add -A && git commit -m \"$(cat <<'EOF'\nFix the parser\nEOF\n)\""

# Each call with whether it must be refused.
SCENARIOS = {
    "hook-tools": [
        ("Read", "Read", {"file_path": "a.py"}, False, HALF),
        ("Write", "Write", {"file_path": "a.py", "content": "print(1)\n" * 200}, False, HALF),
        ("An MCP tool", "mcp__github__get_issue", {"number": 1}, False, HALF),
    ],
    "hook-commands": [
        ("`git status`", "Bash", {"command": "git status"}, False, HALF),
        ("`git reset --hard`", "Bash", {"command": "git reset --hard"}, True, HALF),
        ("A pipeline", "Bash", {"command": "cd src && npm test 2>&1 | tail -20"}, False, FASTER),
        ("A commit with a heredoc", "Bash", {"command": COMMIT}, False, FASTER),
        ("A loop", "Bash", {"command": 'for f in *.py; do wc -l "$f"; done'}, False, FASTER),
    ],
}


class Contender(NamedTuple):
    name: str
    command: list
    variables: dict


def measure(scenarios, peer_names, options, scratch):
    project, policy = scratch / "project", scratch / "policy.json"
    project.mkdir()
    policy.write_text(json.dumps(POLICY))
    entry = [options.connect.with_name("python"), "-I", "-m", "connect", "hook"]
    contenders = [
        Contender("Installed entry", entry, {}),
        Contender("With a policy", entry, {"CONNECT_POLICY": str(policy)}),
        Contender("`connect hook`", [options.connect, "hook"], {}),
    ]
    subjects = [contender.name for contender in contenders]
    if peer_names:
        command = peers.CATALOG[PEER].command("dist/bin/cc-safety-net.js")
        contenders.append(Contender(PEER, [*command, "hook", "-cc"], {}))
    table = Table("The hook, whole process", [contender.name for contender in contenders], subjects)
    for figure, tool, arguments, refused, goal in (call for name in scenarios for call in SCENARIOS[name]):
        event = {"session_id": "s", "cwd": str(project), "hook_event_name": "PreToolUse"}
        once = partial(_ms, json.dumps({**event, "tool_name": tool, "tool_input": arguments}), refused, project)
        rounds.interleave(contenders, 1, once)  # Not timed: this round compiles bytecode and fills caches.
        table.rows.append(Row(figure, "ms", rounds.medians(rounds.interleave(contenders, ROUNDS, once)), (goal,)))
    table.notes.append(f"Median of {ROUNDS}. Connect's times include its entry in the audit log.")
    return table


def _ms(event, refused, project, contender):
    environment = isolation.child_environment(project.parent, **contender.variables)
    started = perf_counter()
    done = subprocess.run(contender.command, input=event, cwd=project, env=environment, capture_output=True, text=True)
    elapsed = (perf_counter() - started) * 1000
    if done.returncode or ('"deny"' in done.stdout) != refused:
        raise BenchError(f"{contender.name} gave the wrong answer to {event[:200]}: {done.stdout}{done.stderr}")
    return elapsed
