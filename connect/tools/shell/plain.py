"""Reads a plain command, of only words and simple quotes, without loading the parser."""

from __future__ import annotations

from connect.tools.shell.syntax import RESERVED, Command, Part, bare

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.syntax import Word

_SPECIAL = frozenset("|&;<>()$`\\#\n")
_SPECIAL_IN_DOUBLE_QUOTES = frozenset("$`\\")


def parse_plain(text: str) -> Command | None:
    """None if the command is not plain."""
    words: list[Word] = [[]]
    position = 0
    while position < len(text):
        character = text[position]
        end = position + 1
        if character in " \t":
            words.append([])
        elif character in "'\"":
            end = text.find(character, end) + 1
            quoted = text[position + 1 : end - 1]
            if not end or (character == '"' and not _SPECIAL_IN_DOUBLE_QUOTES.isdisjoint(quoted)):
                return None
            words[-1].append(Part("quoted", quoted))
        else:
            while end < len(text) and text[end] not in " \t'\"":
                end += 1
            if not _SPECIAL.isdisjoint(text[position:end]):
                return None
            words[-1].append(Part("text", text[position:end]))
        position = end
    words = [word for word in words if word]
    return None if words and bare(words[0]) in RESERVED else Command(words)
