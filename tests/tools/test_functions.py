import asyncio
import contextvars
import sys
from datetime import date
from functools import partial
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from connect.tools import Call, Runtime, ToolError, tool


class Guest(BaseModel):
    name: str
    born: date


def book(guests: "list[Guest]", room: Literal["a", "b"] = "a", nights: Annotated[int, Field(gt=0)] = 1):
    """Book a room."""
    return {"year": guests[0].born.year, "room": room, "nights": nights}


HOTEL = Runtime([book])


def call(function, arguments=None, **options):
    runtime = Runtime([function])
    return runtime.invoke_sync(runtime.tools()[0].name, arguments, **options)


def test_a_schema_comes_from_the_hints_and_an_ungraded_tool_is_destructive():
    [made] = HOTEL.tools()
    assert (made.name, made.description, made.grade) == ("book", "Book a room.", "destructive")
    assert made.input_schema["required"] == ["guests"]
    assert made.input_schema["properties"]["nights"] == {"type": "integer", "exclusiveMinimum": 0, "default": 1}


def test_arguments_arrive_as_their_types_and_a_value_leaves_as_json():
    result = call(book, '{"guests": [{"name": "Ada", "born": "1815-12-10"}], "nights": "2"}')
    assert result.text == '{"year":1815,"room":"a","nights":2}'


def test_a_model_is_told_every_mistake_in_its_arguments():
    result = call(book, {"guests": [{"name": "Ada"}], "room": "c", "floor": 2})
    assert (result.is_error, result.code) == (True, "invalid_arguments")
    for words in ("takes: guests, room, nights", "guests.0.born: Field required", "'a' or 'b'", "floor: Extra"):
        assert words in result.text


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(st.characters(exclude_categories=())),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["guests", "room", "name", "\ud800"]), inner),
    max_leaves=5,
)


@given(JSON)
def test_any_wrong_arguments_come_back_as_a_result_that_can_be_sent(arguments):
    result = HOTEL.invoke_sync("book", arguments)
    assert result.code in ("invalid_arguments", "exception")
    assert result.text.encode()


def test_a_parameter_may_have_any_name():
    def odd(json: int, model_config: int, _id: int, self: int, copy: int = Field(5, description="Copies.")):
        return json + model_config + _id + self + copy

    assert call(odd, {"json": 1, "model_config": 2, "_id": 3, "self": 4}).text == "15"
    assert tool(odd).input_schema["properties"]["copy"]["description"] == "Copies."


def test_the_model_can_supply_neither_the_call_nor_what_a_partial_bound():
    def whose(call: Call, table: str):
        return f"{call.context} {table}"

    bound = partial(whose, table="orders")
    assert call(bound, context="ada").text == "ada orders"
    assert {call(bound, {key: "x"}).code for key in ("call", "table")} == {"invalid_arguments"}


@pytest.mark.parametrize(
    ("error", "text"),
    [(ToolError("No room."), "No room."), (KeyError(1), "KeyError: 1"), (StopIteration(), "StopIteration")],
)
def test_what_a_tool_raises_becomes_an_error(error, text):
    def fail():
        raise error

    assert (call(fail).is_error, text in call(fail).text) == (True, True)


def test_a_tool_that_exits_does_not_end_the_program():
    async def leave():
        sys.exit(3)

    assert call(leave).code == call(tool(lambda: sys.exit(3), name="leave")).code == "exception"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tool(lambda: 1), "cannot name a tool"),
        (lambda: tool(lambda *rest: 1, name="x"), "variadic"),
        (lambda: tool(lambda: (yield), name="x"), "generator"),
        (lambda: tool(book, grade="harmless"), "must be one of"),
        (lambda: Runtime([book, book]), "Two tools are named book"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_when_it_is_made(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


def test_a_synchronous_call_works_inside_a_loop_and_inside_a_tool():
    user = contextvars.ContextVar("user")

    async def outer():
        return call(tool(lambda: user.get(), name="inner")).text

    async def main():
        user.set("ada")
        return call(outer).text

    assert asyncio.run(main()) == "ada"


def test_synchronous_calls_share_a_loop():
    async def loop():
        loops.add(asyncio.get_running_loop())

    loops = set()
    call(loop), call(loop)
    assert len(loops) == 1
