import pytest

from tests.support.gate import ENVELOPE, call, cancel, is_refusal, line
from tests.support.gate_session import Rig
from tests.support.scripted_server import TOOLS

CHANGED = line(method="notifications/tools/list_changed")


def test_each_page_loses_its_denied_tools_and_nothing_else():
    rig = Rig(deny=("append",))
    rest = {"nextCursor": "", "ttlMs": 5, "cacheScope": "private", "later": {"é": [1.5]}}
    assert rig.list_tools(TOOLS[1:2], **rest) == {"tools": [], **rest}
    assert rig.list_tools(TOOLS[::-1]) == {"tools": [TOOLS[2], TOOLS[0]]}


def test_a_spent_budget_hides_no_tools():
    assert Rig(max_calls=1).client(call(1), call(2)).list_tools() == {"tools": TOOLS}


def test_a_cancelled_list_that_is_answered_anyway_is_still_filtered():
    rig = Rig(allow=()).client(line(id=1, method="tools/list"), cancel(1))
    assert rig.server(line(id=1, result={"tools": TOOLS})).reply["result"] == {"tools": []}


def test_a_log_line_that_quotes_a_reply_is_not_taken_for_it():
    reply = b'{"result":{"tools":[{"name":"erase"}]},"id":1}\n'
    rig = Rig(allow=()).client(line(id=1, method="tools/list")).server(b"Sending " + reply, reply)
    assert rig.reply["result"] == {"tools": []}


def test_a_call_before_any_list_is_graded_from_pages_that_the_client_never_sees():
    rig = Rig(max_danger="safe").client(call(1, _meta={**ENVELOPE, "progressToken": 1}), call(2, "erase"), call(3))
    first = rig.request
    assert (first["method"], first["params"], type(first["id"])) == ("tools/list", {"_meta": ENVELOPE}, str)
    rig.answer(tools=[], nextCursor="")
    assert rig.request["params"] == {"_meta": ENVELOPE, "cursor": ""}
    assert rig.request["id"] != first["id"]
    rig.answer(tools=TOOLS)
    assert (rig.ran, len(rig.to_client), rig.reply["id"]) == ([1, 3], 1, 2)


def test_a_call_is_refused_when_the_server_will_not_list_its_tools():
    rig = Rig(max_danger="safe").client(call(1))
    rig.server(line(id=rig.request["id"], error={"code": -32601, "message": "No"}))
    assert (rig.ran, is_refusal(rig.reply)) == ([], True)


def test_a_list_that_comes_too_late_runs_nothing_and_stays_from_the_client():
    rig = Rig(max_danger="safe").client(call(1))
    rig.wait(3600)
    rig.answer(tools=TOOLS)
    assert (rig.ran, len(rig.to_client), is_refusal(rig.reply)) == ([], 1, True)


def test_a_call_cancelled_while_it_waits_for_its_grade_never_runs():
    rig = Rig(max_danger="safe").client(call(1), cancel(1)).answer(tools=TOOLS)
    assert (rig.ran, rig.to_client) == ([], [])


def test_grades_are_forgotten_when_the_list_changes():
    rig = Rig(max_danger="safe")
    rig.list_tools()
    rig.client(call(1)).server(CHANGED)
    assert rig.to_client[-1] == CHANGED
    rig.client(call(2)).answer(tools=[{"name": "read"}])
    assert (rig.ran, is_refusal(rig.reply)) == ([1], True)


@pytest.mark.parametrize(("tools", "ran"), [(TOOLS, [1]), ([{"name": "read"}], [])])
def test_a_list_that_changes_while_it_is_fetched_is_fetched_again(tools, ran):
    rig = Rig(max_danger="safe").client(call(1)).server(CHANGED).answer(tools=TOOLS)
    assert rig.to_client == [CHANGED]
    assert rig.answer(tools=tools).ran == ran


def test_a_list_that_never_stops_changing_ends_in_a_refusal():
    rig = Rig(max_danger="safe").client(call(1))
    for _ in range(20):
        rig.server(CHANGED).answer(tools=TOOLS)
    assert (rig.ran, rig.session.expects_replies) == ([], False)


@pytest.mark.parametrize("ttl", [60_000, 60_000.0, 0, -(10**400)], ids=["whole", "float", "zero", "absurd"])
def test_grades_expire_with_their_list(ttl):
    rig = Rig(max_danger="safe")
    rig.list_tools(ttlMs=ttl)
    rig.wait(61)
    assert rig.client(call(1)).request["method"] == "tools/list"


@pytest.mark.parametrize("tools", [None, 7, {"name": "a"}, [None, [], {"name": 1}, {"name": "a", "annotations": 1}]])
def test_a_malformed_list_passes_as_it_is(tools):
    assert Rig(deny=("erase",)).list_tools(tools) == {"tools": tools}


def test_the_servers_own_ids_are_not_confused_with_the_clients():
    rig = Rig(allow=()).client(line(id=0, method="tools/list"))
    rig.server(line(id=0, method="roots/list")).client(line(id=0, result={"roots": []}))
    assert (rig.reply["method"], rig.request["result"]) == ("roots/list", {"roots": []})
    assert rig.server(line(id=0, result={"tools": TOOLS})).reply["result"] == {"tools": []}


def test_an_id_in_text_is_not_the_same_as_its_number():
    assert Rig().client(call(1), call("1")).ran == [1, "1"]


PING, LIST = line(id=1, method="ping"), line(id=1, method="tools/list")


@pytest.mark.parametrize(
    ("first", "second"),
    [(call(1), call(1)), (LIST, PING), (PING, LIST), (PING, call(1))],
    ids=["two calls", "list, ping", "ping, list", "ping, call"],
)
def test_a_call_or_list_cannot_share_an_id_with_an_open_request(first, second):
    rig = Rig().client(first, second)
    assert (rig.to_server, rig.reply["error"]["code"]) == ([first], -32600)
    assert rig.answer().client(second).to_server == [first, second]
