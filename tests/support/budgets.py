"""Calls that race or are held, and the commands that control a live run."""

import json
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.replies import usual_reply
from tests.support.waiting import wait_until

BLOCK = ("--on-limit", "block")
PAUSE = ("--on-limit", "pause")
# As long as the 100 input tokens that the stand-in reports.
PROMPT = [{"role": "user", "content": "word " * 80}]


def budget(period="day", **limits):
    return {"budgets": [{"period": period, **limits}]}


def begin_call(run, path="/chat/completions", **body):
    """Sends a call without waiting for its reply."""
    url = urlsplit(run.anthropic_url if path == "/v1/messages" else run.openai_url)
    connection = HTTPConnection(url.hostname, url.port, timeout=30)
    connection.request("POST", url.path + path, json.dumps({"model": "gpt-4o", "messages": PROMPT, **body}).encode())
    return connection


def end_call(connection):
    with closing(connection):
        reply = connection.getresponse()
        reply.read()
        return reply.status


def catch_up(run):
    """A free request passes even a paused run, and is answered after what came before it has been read."""
    assert run.http.get(f"{run.openai_url}/models").is_success


def model_calls(provider):
    return [request for request in provider.requests if request.method == "POST"]


def withhold_replies(provider):
    """The provider answers no model call until the event is set."""
    gate = threading.Event()

    def respond(request):
        if request.method == "POST":
            gate.wait(60)
        return usual_reply(request)

    provider.respond = respond
    return gate


def control(connect, action, run, *flags):
    return connect("runs", action, run.exported["CONNECT_RUN_ID"], *flags)


def obey(connect, action, run, *flags):
    done = control(connect, action, run, *flags)
    assert done.returncode == 0, done.stderr
    return done.stderr


def wait_until_paused(connect):
    return wait_until(lambda: next((run for run in connect.json("runs", "--json") if run["paused"]), None))


def events(run):
    return [(event["kind"], event["limit"]) for event in run.record["events"]]


def midday_zone(days_ahead=0):
    """A `TZ` in which no test can run into midnight, and the date there."""
    east = 12 - datetime.now(UTC).hour
    east = (east - 24 if east > 0 else east) + 24 * days_ahead
    return {"TZ": f"MID{-east:+d}"}, (datetime.now(UTC) + timedelta(hours=east)).date()
