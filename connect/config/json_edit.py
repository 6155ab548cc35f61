"""Edits JSON as text, so that all which is not changed keeps its bytes."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from connect.config.json_file import syntax_error
from connect.core.errors import ConnectError

type Steps = Sequence[str | int]

_SPACE = re.compile(r"[ \t\r\n]*")
_FIRST_INDENT = re.compile(r"[\r\n]([ \t]*)\S")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def parse(text: str, path: str) -> dict[str, Any]:
    """An empty file is an empty object. The other functions take only text that this accepts."""
    try:
        document = json.loads(text if text.strip() else "{}")
    except json.JSONDecodeError as error:
        raise ConnectError(f"{syntax_error(path, error)} It was left as it is.") from None
    except (ValueError, RecursionError):
        raise ConnectError(f"{path} is nested too deeply, or holds too long a number. It was left as it is.") from None
    if not isinstance(document, dict):
        raise ConnectError(f"{path} must hold an object in {{ }}. It was left as it is.")
    return document


def append(text: str, steps: Sequence[str], item: object) -> str:
    """Adds to the list at `steps`, making it and the objects above it if need be."""
    text = text if text.strip() else "{}\n"
    opening = _skip(text, 0)
    for depth, key in enumerate(steps):
        member = _find(text, opening, key)
        if member is None:
            value: object = [item]
            for inner in reversed(steps[depth + 1 :]):
                value = {inner: value}
            return _insert(text, opening, f"{json.dumps(key)}: ", value)
        opening = member.value
    return _insert(text, opening, "", item)


def remove(text: str, steps: Steps) -> str:
    """Takes out the value at `steps`, and each container that this leaves empty, short of the whole document."""
    opening, trail = _skip(text, 0), []
    for step in steps:
        member = _find(text, opening, step)
        if member is None:
            return text
        trail.append((_members(text, opening), member))
        opening = member.value
    for members, member in reversed(trail):
        if place := members.index(member):
            return text[: members[place - 1].end] + text[member.end :]
        if len(members) > 1:
            return text[: member.start] + text[members[1].start :]
    return text[: _skip(text, 0) + 1] + text[_skip(text, trail[0][1].end) :]


def _insert(text: str, opening: int, label: str, value: object) -> str:
    members = _members(text, opening)
    newline = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    unit = found[1] if (found := _FIRST_INDENT.search(text)) and found[1] else "  "

    def written(lead: str) -> str:
        if newline not in lead:
            return lead + label + json.dumps(value, ensure_ascii=False)
        line = lead[lead.rindex(newline) :]
        return line + label + json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", line)

    if members:
        last = members[-1]
        lead = text[len(text[: last.start].rstrip()) : last.start]
        return f"{text[: last.end]},{written(lead)}{text[last.end :]}"
    line = text[:opening].rpartition(newline)[2]
    margin = newline + line[: len(line) - len(line.lstrip())]
    return text[: opening + 1] + written(margin + unit) + margin + text[_skip(text, opening + 1) :]


def _find(text: str, opening: int, key: str | int) -> _Member | None:
    """Of a repeated key the last, which is the one that clients read."""
    return next((member for member in reversed(_members(text, opening)) if member.key == key), None)


def _members(text: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    position = _skip(text, opening + 1)
    while text[position] not in "]}":
        key: str | int = len(members)
        value = position
        if text[opening] == "{":
            key, after = _decode(text, position)
            value = _skip(text, _skip(text, after) + 1)
        end = _decode(text, value)[1]
        members.append(_Member(key, position, value, end))
        position = _skip(text, end)
        if text[position] == ",":
            position = _skip(text, position + 1)
    return members


def _skip(text: str, position: int) -> int:
    return found.end() if (found := _SPACE.match(text, position)) else position
