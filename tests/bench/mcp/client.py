"""A bare MCP client. It times a request to the last byte of its reply, and only then parses and checks that."""

import json
import os
import select
from time import perf_counter

from ..processes import START_TIMEOUT, Tree
from .programs import server

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
READ_BYTES = 1024 * 1024


class Session(Tree):
    """A server's command, with or without a gate in front."""

    def __init__(self, name, command, home, **variables):
        super().__init__(name, command, home, piped=True, **variables)
        self.calls = 0
        self._requests = 0

    def open(self):
        """Returns the moment at which the first tool list had arrived."""
        self._request("initialize", HELLO)
        self._send({"method": "notifications/initialized"})
        result, _, arrived = self._request("tools/list", {})
        if [tool["name"] for tool in result["tools"]] != [tool["name"] for tool in server.TOOLS]:
            raise self.failure("listed the wrong tools")
        return arrived

    def timed_call(self, name, arguments, expected):
        """In milliseconds."""
        text, seconds = self._call(name, arguments)
        if text != expected:
            raise self.failure(f"answered {name} with {text[:200]!r}")
        return seconds * 1000

    def gate_rss_mb(self):
        self.uncounted.add(int(self._call("process_id", {})[0]))
        return self.rss_mb()

    def _call(self, name, arguments):
        self.calls += 1
        result, sent, arrived = self._request("tools/call", {"name": name, "arguments": arguments})
        if result.get("isError"):
            raise self.failure(f"failed {name}: {str(result)[:200]}")
        return result["content"][0]["text"], arrived - sent

    def _request(self, method, params):
        self._requests += 1
        sent = self._send({"id": self._requests, "method": method, "params": params})
        output, pieces = self._root.stdout.fileno(), []
        while not pieces or not pieces[-1].endswith(b"\n"):
            if not select.select([output], [], [], START_TIMEOUT)[0] or not (piece := os.read(output, READ_BYTES)):
                raise self.failure(f"did not answer {method}")
            pieces.append(piece)
        arrived = perf_counter()
        reply = json.loads(b"".join(pieces))
        if reply.get("id") != self._requests or "result" not in reply:
            raise self.failure(f"answered {method} with {str(reply)[:200]}")
        return reply["result"], sent, arrived

    def _send(self, message):
        line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        sent = perf_counter()
        try:
            os.write(self._root.stdin.fileno(), line)
        except BrokenPipeError:
            raise self.failure("stopped reading") from None
        return sent
