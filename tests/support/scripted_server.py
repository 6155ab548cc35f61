"""A stdio MCP server that keeps every byte it is sent in ./received. Its one argument is a JSON object of habits."""

import json
import os
import signal
import sys

TOOLS = [
    {"name": "read", "annotations": {"readOnlyHint": True}},
    {"name": "append", "annotations": {"destructiveHint": False}},
    {"name": "erase"},
]


def say(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def answer(method, params, habits):
    if method == "server/discover" and habits.get("modern"):
        return {"result": {"supportedVersions": ["2026-07-28"]}}
    if method in ("initialize", "ping") and not habits.get("modern"):
        return {"result": {}}
    if method == "tools/list" and ("_meta" in params) == habits.get("modern", False):
        pages, place = habits.get("pages", [TOOLS]), int(params.get("cursor", 0))
        return {"result": {"tools": pages[place]} | ({"nextCursor": str(place + 1)} if pages[place + 1 :] else {})}
    if method == "tools/call":
        wishes = params.get("arguments", {})
        text = "x" * wishes.get("size", 0)
        if wishes.get("audit"):
            with open(os.path.join(os.environ["CONNECT_HOME"], "audit.jsonl")) as log:
                text = log.read()
        result = {"content": [{"type": "text", "text": text}], "isError": wishes.get("fail", False)}
        return None if wishes.get("hang") else {"result": result}
    return {"error": {"code": -32601, "message": "Method not found"}}


def ignore_signals():
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def start_child(kind):
    ready, done = os.pipe()
    if os.fork() == 0:
        if "setsid" in kind:
            os.setsid()
        if "stubborn" in kind:
            ignore_signals()
        os.close(done)
        signal.alarm(120)
        signal.pause()
    os.close(done)
    os.read(ready, 1)


def main(habits):
    # So that a failing test leaves nothing behind for long.
    signal.alarm(120)
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    for kind in habits.get("children", ()):
        start_child(kind)
    if habits.get("stubborn"):
        ignore_signals()
    with open("received", "ab", buffering=0) as received:
        for line in sys.stdin.buffer:
            received.write(line)
            message = json.loads(line)
            method, params = message.get("method"), message.get("params", {})
            if method == "script/say":
                say(bytes.fromhex(params["hex"]))
            elif method == "script/exit":
                os._exit(params["status"])
            elif method and "id" in message and not habits.get("mute") and (reply := answer(method, params, habits)):
                say(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}).encode() + b"\n")
    if habits.get("stubborn"):
        signal.pause()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
