"""A stand-in provider that speaks Responses over WebSocket."""

import json
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from websockets.sync.server import serve

from tests.support.replies import response_items


def usual_turn(message):
    """Each turn uses 100 input and 20 output tokens."""
    lane = {"stream_id": message["stream_id"]} if "stream_id" in message else {}
    return [{**item, **lane} for item in response_items(message.get("model"))]


@contextmanager
def socket_provider(tls=None):
    """Answers each message with the events that `respond(message)` gives."""
    provider = SimpleNamespace(respond=usual_turn, messages=[])

    def converse(connection):
        for text in connection:
            provider.messages.append(json.loads(text))
            for item in provider.respond(provider.messages[-1]):
                connection.send(json.dumps(item))

    with serve(converse, "127.0.0.1", 0, ssl=tls) as server:
        provider.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield provider


def send_turn(connection, model="gpt-4o", **fields):
    connection.send(json.dumps({"type": "response.create", "model": model, "input": "Hi", **fields}))


def last_event(connection):
    """Reads to the event that ends a turn."""
    while True:
        item = json.loads(connection.recv(timeout=30))
        if item["type"] in ("response.completed", "response.incomplete", "error", "response.steer.failed"):
            return item


def take_turn(connection, **fields):
    send_turn(connection, **fields)
    return last_event(connection)
