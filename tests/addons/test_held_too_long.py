from connect.core.policy import Policy
from connect.gateway import waiting_room


def test_a_call_that_is_held_too_long_is_told_to_try_again_soon_and_not_charged(send, provider, monkeypatch):
    assert 240 < waiting_room.MAX_WAIT_SECONDS < 300
    monkeypatch.setattr(waiting_room, "MAX_WAIT_SECONDS", 0.01)
    sent = send(Policy(max_model_calls=0, on_limit="pause"), [{"model": "gpt-4o"}])
    (reply,) = sent.replies
    assert (reply.status_code, reply.headers["x-should-retry"]) == (503, "true")
    assert 0 < int(reply.headers["retry-after"]) <= 10
    assert (provider.requests, sent.faults, sent.record.paused) == ([], [], True)
    assert (sent.record.totals.model_calls, sent.record.refused_calls) == (0, 0)
