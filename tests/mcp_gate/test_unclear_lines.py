import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_gate.framing import MAX_LINE_BYTES, Lines, Oversized
from mcp_gate.messages import MAX_NESTING
from tests.support.gate import call, is_refusal, line
from tests.support.gate_session import Rig

CALL = b'"method":"tools/call","params":{"name":"erase"}'
UNCLEAR = {
    "repeated method": (b'{"id":1,%b,"method":"ping"}' % CALL, 1),
    "repeated name": (b'{"id":1,"method":"tools/call","params":{"name":"erase","n\\u0061me":"read"}}', 1),
    "repeated argument": (b'{"id":1,"method":"tools/call","params":{"name":"read","arguments":{"a":1,"a":2}}}', 1),
    "call between carriage returns": (b'{"id":1,"method":"ping","x":\r{"id":2,%b}\r}' % CALL, 1),
    "two messages": (b'{"id":1,"method":"ping"}{"id":2,%b}' % CALL, None),
    "cut short": (b'{"id":1,"method":', None),
    "trailing comma": (b'{"id":1,%b,}' % CALL, None),
    "comment": (b'/**/{"id":1,%b}' % CALL, None),
    "NaN": (b'{"id":1,"method":"ping","x":NaN}', 1),
    "Infinity": (b'{"id":1,"method":"ping","x":-Infinity}', 1),
    "raw control character": (b'{"id":1,"method":"ping","x":"\x00"}', 1),
    "invalid UTF-8": (b'{"id":1,"method":"tools/\xffcall"}', 1),
    "byte order mark": (b'\xef\xbb\xbf{"id":1,%b}' % CALL, None),
    "UTF-16": (call(1).decode().strip().encode("utf-16"), None),
    "batch": (b'[{"id":1,%b}]' % CALL, None),
    "not an object": (b"7", None),
    "no id": (b"{%b}" % CALL, None),
    "null id": (b'{"id":null,%b}' % CALL, None),
    "true id": (b'{"id":true,%b}' % CALL, None),
    "fractional id": (b'{"id":1.5,%b}' % CALL, None),
    "list whose reply could not be matched": (b'{"id":1.5,"method":"tools/list"}', None),
    "key in capitals": (b'{"id":1,"method":"ping","Method":"tools/call"}', 1),
    "key that folds": ('{"id":1,"method":"ping","param\u017f":{}}'.encode(), 1),
    "name in capitals": (b'{"id":1,"method":"tools/call","params":{"name":"read","NAME":"erase"}}', 1),
    "method with a NUL": (b'{"id":1,"method":"tools/call\\u0000"}', 1),
    "method in a list": (b'{"id":1,"method":["tools/call"]}', 1),
    "name in a list": (b'{"id":1,"method":"tools/call","params":{"name":["erase"]}}', 1),
    "name with a NUL": (b'{"id":1,"method":"tools/call","params":{"name":"erase\\u0000"}}', 1),
    "positional params": (b'{"id":1,"method":"tools/call","params":["erase"]}', 1),
    "response, whose id is the server's": (b'{"id":1,"result":{"a":1,"a":2}}', None),
    "bottomless request": (b'{"id":1,"method":"ping","x":%b}' % (b"[" * 200_000 + b"]" * 200_000), 1),
    "bottomless response": (b'{"id":1,"result":%b}' % (b"[" * 200_000 + b"]" * 200_000), None),
}


def nested(levels):
    return b"[" * levels + b"]" * levels


@pytest.mark.parametrize("kind", UNCLEAR)
def test_a_line_that_parsers_read_differently_gets_a_protocol_error(kind):
    sent, answered = UNCLEAR[kind]
    rig = Rig().client(sent + b"\n")
    assert (rig.to_server, rig.warnings, rig.reply["id"]) == ([], [], answered)
    assert rig.reply["error"]["code"] in ((-32600,) if kind == "batch" else (-32700, -32600, -32602))
    assert [entry["code"] for entry in rig.audit] == ["protocol_error"]


def test_no_unclear_line_reaches_a_real_server_and_the_session_goes_on(start):
    gate = start()
    replies = gate.finish(*(sent + b"\n" for sent, _ in UNCLEAR.values()), call(9))
    assert (gate.received, len(replies.splitlines())) == (call(9), len(UNCLEAR) + 1)


def test_escapes_and_a_missing_last_newline_do_not_hide_a_call(start):
    gate = start("--deny-tools", "erase")
    reply = gate.finish(b'{"id":1,"m\\u0065thod":"tools\\/call","result":{},"params":{"name":"\\u0065rase"}}')
    assert is_refusal(json.loads(reply))
    assert gate.received == b""


@pytest.mark.parametrize(("levels", "ran"), [(MAX_NESTING, [1]), (MAX_NESTING + 1, [])])
def test_a_call_may_be_nested_up_to_the_limit(levels, ran):
    sent = b'{"id":1,"method":"tools/call","params":{"name":"read","arguments":%b}}\n' % nested(levels - 2)
    assert Rig().client(sent).ran == ran


def test_a_result_too_deep_to_read_passes_and_ends_its_call():
    reply = b'{"id":1,"result":{"x":%b}}\n' % nested(200_000)
    rig = Rig().client(call(1)).server(reply)
    assert rig.to_client == [reply]
    assert not rig.session.expects_replies


@pytest.mark.parametrize("value", [nested(200_000), b"9" * 5_000], ids=["deep", "long number"])
def test_a_list_that_cannot_be_read_shows_no_denied_tool(value):
    rig = Rig(deny=("erase",)).client(line(id=1, method="tools/list"))
    rig.server(b'{"id":1,"result":{"tools":[{"name":"erase","x":%b}]}}\n' % value)
    assert b"erase" not in b"".join(rig.to_client)
    assert rig.reply["id"] == 1


def test_lines_over_the_size_limit_are_refused_in_both_directions_and_the_session_goes_on(start):
    gate = start()
    gate.send(b'{"id":1,"method":"tools/call","params":{"name":"read","x":"', b"x" * MAX_LINE_BYTES)
    # Before the line has ended.
    refusal = gate.read()
    assert (refusal["id"], "MiB" in refusal["error"]["message"]) == (1, True)
    gate.send(b'"}}\n')
    refusal = gate.ask(call(2, arguments={"size": MAX_LINE_BYTES}))
    assert (refusal["id"], "MiB" in refusal["error"]["message"]) == (2, True)
    assert gate.ping().ran == [2]


@pytest.mark.parametrize(
    "shape",
    [b'{"id":1,"method":"m","params":%b}', b'{"method":"m","params":%b,"id":1}', b'{"id":1,"x":%b,"method":"m"}'],
)
def test_an_oversized_request_is_answered_once_wherever_its_id_is(shape):
    rig = Rig().client(*Lines(2_000).feed(shape % (b'"%b"' % (b"x" * 3_000)) + b"\n"))
    assert [json.loads(reply)["id"] for reply in rig.to_client].count(1) == 1


@pytest.mark.parametrize("shape", [b'{"id":1,"result":{"method":"GET","x":"%b"}}', b'{"result":{"x":"%b"},"id":1}'])
def test_an_oversized_result_becomes_one_error_wherever_its_id_is(shape):
    rig = Rig().client(call(1)).server(*Lines(2_000).feed(shape % (b"x" * 3_000) + b"\n"))
    assert (len(rig.to_client), rig.reply["id"], rig.reply["error"]["code"]) == (1, 1, -32603)


def test_an_oversized_request_of_the_servers_is_not_taken_for_a_result():
    sent = b'{"id":1,"method":"sampling/createMessage","params":{"result":"%b"}}\n' % (b"x" * 3_000)
    assert Rig().client(call(1)).server(*Lines(2_000).feed(sent)).to_client == []


@given(st.lists(st.text("ab\r\n", max_size=12).map(str.encode)), st.integers(1, 20))
def test_lines_are_the_same_however_the_bytes_arrive(pieces, limit):
    lines = Lines(limit)
    found = [each for piece in pieces for each in lines.feed(piece)] + lines.finish()
    *whole, rest = b"".join(pieces).split(b"\n")
    expected = [each + b"\n" for each in whole] + [rest] * bool(rest)
    ended = [each for each in found if isinstance(each, bytes) or each.tail is not None]
    assert [None if isinstance(each, Oversized) else each for each in ended] == [
        each if len(each) <= limit else None for each in expected
    ]


@given(st.integers(0, 95), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_call_is_either_answered_or_forwarded_unchanged(place, removed, added):
    sent = call(1, "erase").rstrip()
    sent = (sent[:place] + added + sent[place + removed :]).replace(b"\n", b"") + b"\n"
    rig = Rig(allow=("read",)).client(sent)
    assert (rig.to_server, len(rig.to_client)) in (([], 1), ([sent], 0))
    assert (rig.ran, rig.warnings) == ([], [])


def test_a_page_that_loses_a_tool_stays_valid_json():
    rig = Rig(deny=("erase",)).client(line(id=1, method="tools/list"))
    rig.server(b'{"id":1,"result":{"tools":[{"name":"erase"},{"name":"Infinity","maximum":1e400}]}}\n')
    assert rig.to_client == [b'{"id":1,"result":{"tools":[{"name":"Infinity","maximum":1e999}]}}\n']
