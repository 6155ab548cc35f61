"""Requests to a live run, and what its record says of them."""

import json
import socket
from urllib.parse import urlsplit

MESSAGES = [{"role": "user", "content": "Hi"}]
# The usual reply, of 100 tokens in and 20 out, costs 12 cents.
PRICE = {"inputPerMTok": 1000, "outputPerMTok": 1000}
PRICED = {"prices": {"gpt-*": PRICE, "claude-*": PRICE}}


def send_message(run, model="claude-x", **body):
    body = {"model": model, "max_tokens": 50, "messages": MESSAGES, **body}
    return run.http.post(f"{run.anthropic_url}/v1/messages", json=body)


def open_stream(run, url, **body):
    return run.http.stream("POST", url, json={"model": "gpt-4o", "messages": MESSAGES, "stream": True, **body})


def read_through(chunks, ending):
    """Reads no further than `ending`."""
    received = b""
    while ending not in received:
        received += next(chunks)
    return received


def send_raw(url, start_line, *headers, body=None):
    """Sends what no HTTP library would to the server of `url`, and returns the open connection."""
    address = urlsplit(url)
    connection = socket.create_connection((address.hostname, address.port), timeout=30)
    content = b"" if body is None else json.dumps(body).encode()
    head = "\r\n".join([start_line, *headers, f"content-length: {len(content)}", "", ""])
    connection.sendall(head.encode() + content)
    return connection


def status_of(connection):
    with connection, connection.makefile("rb") as reply:
        return int(reply.readline().split()[1])


def charges(run):
    return [(call["inputTokens"], call["outputTokens"], call["estimated"]) for call in run.record["calls"]]
