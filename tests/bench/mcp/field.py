"""The contenders: each is a way to start the same server."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import peers
from ..isolation import child_environment
from .client import Session

DIRECT, RELAY, PARSING_RELAY = "Direct", "Raw relay", "Parsing relay"
PEERS = ("mcp-firewall", "fastmcp")
PROGRAMS = Path(__file__).with_name("programs")
SERVER = [sys.executable, "-I", PROGRAMS / "server.py"]

# Every rule is checked on every call, and none refuses one.
POLICY = {
    "tools": {
        "allow": ["look_up_*", "read_*", "process_id", "echo"],
        "deny": ["delete_*", "write_*"],
        "requireApproval": ["deploy_*"],
        "maxDanger": "mutating",
        "maxCalls": 10_000_000,
    }
}
# Its defaults, which include an audit log and scans of each result, but for a rate limit of 200 calls a minute.
FIREWALL = {
    "defaultAction": "allow",
    "globalRateLimit": {"enabled": False},
    "rules": [{"name": "no-writes", "tool": "delete_*|write_*", "action": "deny"}],
}


class Contender:
    def __init__(self, name, gate, scratch, **variables):
        self.name = name
        self.home = Path(tempfile.mkdtemp(dir=scratch))
        self._command = [*gate, *SERVER]
        self._variables = variables

    def start(self):
        return Session(self.name, self._command, self.home, **self._variables)

    def finish(self, session):
        """How a peer ends is not measured, so it is simply killed."""


class Connect(Contender):
    def __init__(self, name, executable, flags, scratch):
        super().__init__(name, [executable, "mcp", "--policy", "policy.json", *flags, "--"], scratch)
        (self.home / "policy.json").write_text(json.dumps(POLICY))
        self._executable = executable
        self._named = "--name" in flags
        self._calls = 0

    def finish(self, session):
        """Ends the session, and fails unless every call is in the audit log, and in the run if there is one."""
        session.finish()
        if not session.calls:
            return
        self._calls += session.calls
        audited = [json.loads(line)["decision"] for line in self._read("audit").splitlines()]
        if audited != ["allow"] * self._calls:
            raise session.failure(f"audited {len(audited)} decisions for {self._calls} allowed calls")
        if self._named and (recorded := json.loads(self._read("runs"))[0]["toolCalls"]) != session.calls:
            raise session.failure(f"recorded {recorded} calls, not {session.calls}")

    def _read(self, command):
        return subprocess.check_output([self._executable, command, "--json"], env=child_environment(self.home))


class Field:
    def __init__(self, connect, peer_names, scratch):
        relay = [sys.executable, "-I", PROGRAMS / "relay.py"]
        self.connects = [
            Connect("Connect", connect, [], scratch),
            Connect("Connect --name", connect, ["--name", "bench"], scratch),
        ]
        self.peers = [_peer(name, scratch) for name in peer_names]
        self.contenders = [
            Contender(DIRECT, [], scratch),
            Contender(RELAY, relay, scratch),
            Contender(PARSING_RELAY, [*relay, "--parse"], scratch),
            *self.connects,
            *self.peers,
        ]

    @contextmanager
    def sessions(self):
        """One with each contender, past its first tool list."""
        with ExitStack() as stack:
            sessions = [stack.enter_context(contender.start()) for contender in self.contenders]
            for session in sessions:
                session.open()
            yield sessions
            for contender, session in zip(self.contenders, sessions, strict=True):
                contender.finish(session)


def _peer(name, scratch):
    peer = peers.CATALOG[name]
    if name == "fastmcp":
        command = [*peer.command("python"), "-I", PROGRAMS / "fastmcp_proxy.py"]
        return Contender(peer.title, command, scratch, FASTMCP_CHECK_FOR_UPDATES="off")
    firewall = Contender(peer.title, [*peer.command("mcp-firewall"), "wrap", "--"], scratch)
    (firewall.home / "mcp-firewall.yaml").write_text(json.dumps(FIREWALL))
    return firewall
