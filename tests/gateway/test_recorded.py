import pytest

from connect.gateway.endpoints import classify
from tests.support.recorded import KINDS, cases
from tests.support.wire import ENCODERS, all_usage, meter, pieces


def readings(case, encoding):
    body = ENCODERS[encoding](case["body"])
    for size in (1, 7, 113, len(body)):
        reading, delivered = meter(case["path"], pieces(body, size), encoding, kind=case["kind"])
        assert delivered == body, case["id"]
        yield reading


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_recorded_reply_gives_its_usage_in_any_split_and_encoding(kind, encoding):
    for case in cases("exchanges", [kind]):
        if case["status"] != 200 or classify("POST", case["path"], kind).free:
            continue
        (reading,) = set(readings(case, encoding))
        usage, expected = all_usage(reading), dict(case["expect"] or {})
        assert reading.estimated == (not expected), case["id"]
        assert usage.input_tokens > 0, case["id"]
        model = expected.pop("model", None)
        assert reading.model in (model, None) or model is None, case["id"]
        assert {name: getattr(usage, name) for name in expected} == expected, case["id"]


@pytest.mark.parametrize("encoding", ENCODERS)
def test_odd_replies_pass_and_give_no_negative_count(encoding):
    for case in cases("odd"):
        (reading,) = set(readings(case, encoding))
        usage = all_usage(reading)
        assert usage.output_tokens >= 0, case["id"]
        assert 0 <= usage.cached_input_tokens <= usage.input_tokens - usage.cache_write_tokens, case["id"]
