"""Turns a word into the arguments that a program would get, as far as they can be known."""

from __future__ import annotations

import os

from connect.tools.shell.syntax import FETCHED, MAX_LENGTH, UNKNOWN, Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.scope import Scope
    from connect.tools.shell.syntax import Part, Word
    from connect.tools.shell.walk import Walk

_MAX_ALTERNATIVES = 1_000
# More noncharacters, for the braces, commas and blanks that no quote protects.
_OPEN, _COMMA, _CLOSE, _SPLIT = "\ufdd3\ufdd4\ufdd5\ufdd6"
_MARK_BRACES = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_UNMARK_BRACES = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")
_MARK_BLANKS = str.maketrans(" \t\n", _SPLIT * 3)


def fields(word: Word, scope: Scope, walk: Walk) -> list[str]:
    pieces = []
    for part in word:
        value = _value(part, scope, walk)
        if part.kind == "text":
            value = value.translate(_MARK_BRACES)
        pieces.append(value.translate(_MARK_BLANKS) if part.splits else value)
    marked = _bounded(pieces)
    found = []
    for alternative in _alternatives(marked):
        text = alternative.translate(_UNMARK_BRACES)
        if word and word[0].kind == "text":
            text = with_home(text, scope)
        found += [field for field in text.split(_SPLIT) if field]
    return found or [""] * any(part.kind == "quoted" for part in word)


def whole(word: Word, scope: Scope, walk: Walk) -> str:
    """Without splitting, as in an assignment or a heredoc."""
    return _bounded([_value(part, scope, walk) for part in word])


def with_home(text: str, scope: Scope) -> str:
    if text == "~" or text.startswith("~/"):
        return scope.value("HOME") + text[1:]
    user = text[1:].partition("/")[0]
    if text.startswith("~") and user.isascii() and user.isalnum():
        return os.path.expanduser(text)
    return text


def _bounded(pieces: list[str]) -> str:
    if sum(map(len, pieces)) > MAX_LENGTH:
        raise Unreadable("it expands too far")
    return "".join(pieces)


def _value(part: Part, scope: Scope, walk: Walk) -> str:
    if part.kind in ("text", "quoted"):
        return part.text
    if part.body is not None:
        output = walk.node(part.body, scope.copy())
        return output.rstrip("\n") if part.kind == "command" else walk.pipe(output)
    inner = whole(part.inner, scope, walk)
    if part.kind == "variable":
        return scope.value(part.text)
    return FETCHED if FETCHED in inner else UNKNOWN


def _alternatives(marked: str) -> list[str]:
    """Expands `a{b,c}`."""
    done: list[str] = []
    pending = [marked]
    while pending:
        text = pending.pop()
        if choice := _first_choice(text):
            start, end = choice
            pending += [text[:start] + item + text[end + 1 :] for item in text[start + 1 : end].split(_COMMA)[::-1]]
        else:
            done.append(text)
        count = len(done) + len(pending)
        if count > _MAX_ALTERNATIVES or count * len(marked) > MAX_LENGTH:
            raise Unreadable("it expands too far")
    return done


def _first_choice(text: str) -> tuple[int, int] | None:
    if _COMMA not in text:
        return None
    opened: list[int] = []
    last_comma = -1
    for index, character in enumerate(text):
        if character == _OPEN:
            opened.append(index)
        elif character == _COMMA:
            last_comma = index
        elif character == _CLOSE and opened and (start := opened.pop()) < last_comma:
            return start, index
    return None
