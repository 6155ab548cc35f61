"""Plays the client of a real `connect mcp`."""

import json
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import psutil

from tests.support import scripted_server
from tests.support.command import CONNECT

ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}


def scripted(**habits):
    return [sys.executable, "-I", "-S", scripted_server.__file__, json.dumps(habits)]


def line(**members):
    return json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n"


def call(number, name="read", arguments=None, **params):
    return line(id=number, method="tools/call", params={"name": name, "arguments": arguments or {}, **params})


def cancel(number):
    return line(method="notifications/cancelled", params={"requestId": number})


def text_of(reply):
    return reply["result"]["content"][0]["text"]


def is_refusal(reply):
    return reply["result"].get("isError") is True and "Connect refused" in text_of(reply)


def audit_entries(home):
    return [json.loads(each) for each in (home / "audit.jsonl").read_bytes().splitlines()]


class Gate:
    def __init__(self, connect, *flags, server=None, env=None, program=(CONNECT, "mcp")):
        self._received = Path(connect.folder, "received")
        self._stderr = Path(connect.folder, "stderr")
        with self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                [*program, *flags, "--", *(server or scripted())],
                cwd=connect.folder,
                env=connect.environment | (env or {}),
                stdin=PIPE,
                stdout=PIPE,
                stderr=stderr,
                start_new_session=True,
            )

    def send(self, *lines):
        self.process.stdin.write(b"".join(lines))
        self.process.stdin.flush()

    def read(self):
        reply = self.process.stdout.readline()
        assert reply, self.stderr
        return json.loads(reply)

    def ask(self, request):
        self.send(request)
        return self.read()

    def ping(self):
        """Returns once all that was sent has been dealt with, and shows that none of it was answered."""
        assert self.ask(line(id="ping", method="ping"))["id"] == "ping"
        return self

    def tools(self):
        return [tool["name"] for tool in self.ask(line(id="list", method="tools/list"))["result"]["tools"]]

    def finish(self, *lines):
        """Sends these, closes stdin, and returns the rest of stdout."""
        return self.process.communicate(b"".join(lines), timeout=90)[0]

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def stderr(self):
        return self._stderr.read_text()

    @property
    def received(self):
        return self._received.read_bytes()

    @property
    def ran(self):
        """The ids of the calls that reached the server."""
        return [each["id"] for each in map(json.loads, self.received.splitlines()) if each["method"] == "tools/call"]
