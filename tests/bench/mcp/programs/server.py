"""An MCP server that does as little as it can, so that the time measured is the gate's."""

import json
import os
import sys
from functools import cache

LINE = 'The keeper wrote "all is well" in the log, and went up to trim the lamp again.\n'
LARGE_BYTES = 5_000_000
TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    for name in ("echo", "read_large", "process_id", *(f"look_up_{number}" for number in range(17)))
]


def large_text():
    return LINE * (LARGE_BYTES // len(LINE))


def text_result(text):
    return json.dumps({"content": [{"type": "text", "text": text}]}).encode()


@cache
def large_result():
    return text_result(large_text())


def result(method, params):
    match method, params.get("name"):
        case "tools/call", "echo":
            return text_result(params["arguments"]["text"])
        case "tools/call", "read_large":
            return large_result()
        case "tools/call", "process_id":
            return text_result(str(os.getpid()))
        case "tools/list", _:
            return json.dumps({"tools": TOOLS}).encode()
        case "initialize", _:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}}
            return json.dumps({"protocolVersion": params["protocolVersion"], **about}).encode()
    return None


def main():
    with open(1, "wb") as client:
        for message in map(json.loads, sys.stdin.buffer):
            if "id" in message:
                found = result(message["method"], message.get("params") or {})
                body = (b'"result":', found) if found else (b'"error":{"code":-32601,"message":"Method not found"}',)
                client.writelines((b'{"jsonrpc":"2.0","id":%b,' % json.dumps(message["id"]).encode(), *body, b"}\n"))
                client.flush()


if __name__ == "__main__":
    main()
