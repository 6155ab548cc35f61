import json
import re

import pytest

from connect.core.text import camel_case
from tests.support.calls import PRICE
from tests.support.recorded import cases
from tests.support.replies import Reply
from tests.support.wire import ENCODERS, pieces


def visible(case):
    """A usage chunk that a server volunteers cannot be told from the one that Connect asked for."""
    request = case["request"]
    if not request.get("stream") or "stream_options" in request:
        return case["body"]
    return re.sub(rb'data: .*"choices":\[\],.*"usage":\{.*\n\n', b"", case["body"])


def replay(connect, provider, recorded, encoding):
    """Returns the cases that are model calls, each with its record."""
    with connect.gateway(policy={"prices": {"*": PRICE}}, env={"OPENAI_BASE_URL": provider.url}) as run:
        for case in recorded:
            headers = {"content-type": case["content_type"]} if case["content_type"] else {}
            body = case["body"]
            if encoding:
                body, headers = pieces(ENCODERS[encoding](body), 211), {**headers, "content-encoding": encoding}
            sent = Reply(body, case["status"], headers)
            provider.respond = lambda _, sent=sent: sent
            base = run.anthropic_url if case["kind"] == "anthropic" else run.openai_url
            reply = run.http.request(case["method"], base + case["path"], content=json.dumps(case["request"]))
            assert (reply.status_code, reply.content) == (case["status"], visible(case)), case["id"]
            assert provider.requests[-1].path == case["path"]
    assert "fault" not in run.stderr
    return zip([case for case in recorded if "count_tokens" not in case["path"]], run.record["calls"], strict=True)


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_every_recorded_exchange_passes_unchanged_and_gives_its_usage(connect, provider, encoding):
    for case, call in replay(connect, provider, cases("exchanges"), encoding):
        assert call["status"] == case["status"], case["id"]
        if case["expect"]:
            expected = {camel_case(name): value for name, value in case["expect"].items() if value is not None}
            assert {name: call[name] for name in expected} == expected, case["id"]
            assert not call["estimated"], case["id"]
        else:
            billable = case["status"] == 200
            assert (call["estimated"], call["costUsd"] > 0) == (billable, billable), case["id"]


def test_odd_replies_pass_unchanged_and_give_nothing_negative(connect, provider):
    for case, call in replay(connect, provider, cases("odd"), None):
        assert min(value for name, value in call.items() if name.endswith(("Tokens", "Usd"))) >= 0, case["id"]
