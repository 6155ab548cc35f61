"""Finds options in a client's arguments, without knowing every option that it has."""

from collections.abc import Collection, Sequence
from typing import NamedTuple


class Option(NamedTuple):
    value: str
    start: int
    end: int


class Arguments:
    def __init__(self, words: Sequence[str], valued: Collection[str]) -> None:
        """`valued` names the options that take a value, which may itself look like an option."""
        self.flags: set[str] = set()
        self.operands: list[str] = []
        self._options: list[tuple[str, Option]] = []
        at = 0
        while at < len(words) and (word := words[at]) != "--":
            name, equals, value = word.partition("=")
            if word in valued and at + 1 < len(words):
                self._options.append((word, Option(words[at + 1], at, at + 2)))
                at += 1
            elif equals and name in valued:
                self._options.append((name, Option(value, at, at + 1)))
            elif word[2:] and word[:2] in valued:
                self._options.append((word[:2], Option(word[2:], at, at + 1)))
            elif word.startswith("-"):
                self.flags.add(name)
            else:
                self.operands.append(word)
            at += 1

    def every(self, *names: str) -> list[Option]:
        return [option for name, option in self._options if name in names]

    def last(self, *names: str) -> str | None:
        return next((option.value for option in reversed(self.every(*names))), None)
