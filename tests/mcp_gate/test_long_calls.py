"""Calls that take several messages: input-required retries, and tasks."""

import pytest

from mcp_gate.retries import MAX_ROUNDS
from tests.support.gate import call, is_refusal, line
from tests.support.gate_session import Rig, StandInApprover


def asked_for_input(**state):
    return Rig(max_calls=1).client(call(1)).answer(resultType="input_required", **state)


@pytest.mark.parametrize("state", [{}, {"requestState": "s"}])
def test_input_required_retries_count_once(state):
    rig = asked_for_input(**state)
    rig.client(call(2, inputResponses={"a": 1}, _meta={"progressToken": 2}, **state))
    rig.answer(resultType="input_required", requestState="t").client(call(3, requestState="t")).answer(content=[])
    assert rig.client(call(4, requestState="t")).ran == [1, 2, 3]


@pytest.mark.parametrize(
    "retry",
    [
        call(2),
        call(2, requestState="t"),
        call(2, "erase", requestState="s"),
        call(2, "read", {"a": 1}, requestState="s"),
    ],
)
def test_a_retry_that_differs_is_a_new_call(retry):
    assert asked_for_input(requestState="s").client(retry).ran == [1]


def test_one_question_earns_one_free_retry():
    assert asked_for_input().client(call(2), call(3)).ran == [1, 2]


def test_input_that_nobody_asked_for_earns_nothing():
    assert Rig(max_calls=1).client(call(1), call(2, inputResponses={}, requestState="s")).ran == [1]


def test_a_free_retry_expires():
    rig = asked_for_input()
    rig.wait(86_400)
    assert rig.client(call(2)).ran == [1]


def test_free_rounds_are_capped():
    rig = asked_for_input()
    for number in range(2, MAX_ROUNDS + 2):
        rig.client(call(number)).answer(resultType="input_required")
    assert is_refusal(rig.client(call("last")).reply)
    assert len(rig.ran) == MAX_ROUNDS + 1


def test_a_retry_inherits_its_calls_approval():
    rig = Rig(StandInApprover(), require_approval=("*",)).client(call(1))
    rig.approver.answer("approved")
    rig.answer(resultType="input_required").client(call(2, inputResponses={}))
    assert (rig.ran, len(rig.approver.asked)) == ([1, 2], 1)


def test_a_refused_task_gets_a_protocol_error_that_keeps_the_reason():
    assert "denied" in Rig(deny=("read",)).client(call(1, task={})).reply["error"]["message"]


TASK = {"taskId": "t", "status": "working"}


@pytest.mark.parametrize("created", [{"task": TASK}, {"resultType": "task", **TASK}])
@pytest.mark.parametrize(
    ("method", "ending", "code"),
    [
        ("tasks/get", line(id=2, result={**TASK, "status": "completed"}), "task_completed"),
        ("tasks/get", line(id=2, result={**TASK, "status": "completed", "result": {"isError": True}}), "task_failed"),
        ("tasks/get", line(method="notifications/tasks", params={**TASK, "status": "failed"}), "task_failed"),
        ("tasks/cancel", line(id=2, result={**TASK, "status": "cancelled"}), "task_cancelled"),
        ("tasks/result", line(id=2, result={"content": []}), "task_completed"),
    ],
)
def test_a_task_is_charged_once_followed_for_free_and_its_end_audited(created, method, ending, code):
    rig = Rig(max_calls=1).client(call(1)).answer(**created)
    rig.client(line(id=2, method=method, params={"taskId": "t"})).server(ending, ending)
    assert (rig.request["method"], rig.to_client[-1]) == (method, ending)
    assert [entry["code"] for entry in rig.audit] == ["allowed", code]


@pytest.mark.parametrize("status", ["completed", "failed"])
def test_a_task_that_has_ended_by_its_first_reply_is_audited(status):
    rig = Rig().client(call(1)).answer(resultType="task", taskId="t", status=status)
    assert rig.audit[-1]["code"] == f"task_{status}"
