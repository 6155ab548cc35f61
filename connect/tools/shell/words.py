"""Reads words as bash does: quotes, escapes and every kind of expansion."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from connect.tools.shell.syntax import MAX_DEPTH, Part, Unreadable, assigned_name, bare

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.syntax import Node, Word

BREAKS = " \t\n|&;<>()"
_ORDINARY = re.compile(r"""[^ \t\n|&;<>()'"\\$`{}\[\]]+""")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_ESCAPE = r"\\(x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U000[\da-fA-F]{5}|[0-7]{1,3}|.)"
_LETTER_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b", "\\": "\\", "'": "'", '"': '"'}


class WordReader(ABC):
    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.position = 0
        self.depth = depth

    @abstractmethod
    def commands(self, *, nested: bool = False) -> Node:
        """Reads to the end of the text or, if nested, past the closing parenthesis."""

    def peek(self, length: int = 1) -> str:
        return self.text[self.position : self.position + length]

    def take(self, text: str) -> bool:
        found = self.text.startswith(text, self.position)
        self.position += found * len(text)
        return found

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unreadable("it nests too deeply")

    def word(self) -> Word:
        """Empty if no word starts here."""
        parts: Word = []
        while character := self.peek():
            if self.take("<(") or self.take(">("):
                parts.append(Part("process", body=self.commands(nested=True)))
            elif character == "(" and _takes_parentheses(parts):
                self.position += 1
                parts.append(Part("opaque", inner=self._until(")", opener="(", comments=parts[-1].text[-1] == "=")))
            elif character in BREAKS:
                break
            else:
                parts += self._piece(quoted=False)
        return _joined(parts)

    def arithmetic(self) -> Part | None:
        """At `((`. None, with nothing read, if that opens two subshells."""
        start = self.position
        depth = 0
        for end in range(start + 1, len(self.text)):
            depth += (self.text[end] == "(") - (self.text[end] == ")")
            if not depth:
                if self.text[end + 1 : end + 2] != ")":
                    return None
                break
        self.position += 2
        inner = self._until(")", opener="(", quoted=True)
        if not self.take(")"):
            raise Unreadable("a `((` is not closed")
        return Part("opaque", inner=inner)

    def document(self) -> Word:
        """The whole text, as the body of an unquoted heredoc."""
        parts: Word = []
        while self.peek():
            parts += self._piece(quoted=True, escapable="$`\\")
        return _joined(parts)

    def _piece(self, *, quoted: bool, escapable: str = '$`\\"') -> Word:
        if run := _ORDINARY.match(self.text, self.position):
            self.position = run.end()
            return [Part("quoted" if quoted else "text", run[0])]
        character = self.peek()
        self.position += 1
        if character == "\\":
            following = self.peek()
            if self.take("\n"):
                return []
            if following and (not quoted or following in escapable):
                self.position += 1
                return [Part("quoted", following)]
            return [Part("quoted", "\\")]
        if character == "$":
            return self._dollar(quoted=quoted)
        if character == "`":
            source = re.sub(r'\\([$`\\"])' if quoted else r"\\([$`\\])", r"\1", self._escaped_until("`"))
            return [Part("command", splits=not quoted, body=type(self)(source, self.depth).commands())]
        if character == "'" and not quoted:
            start, end = self.position, self.text.find("'", self.position)
            if end < 0:
                raise Unreadable("a quote is not closed")
            self.position = end + 1
            return [Part("quoted", self.text[start:end])]
        if character == '"' and not quoted:
            return self._double_quoted()
        return [Part("quoted" if quoted else "text", character)]

    def _double_quoted(self) -> Word:
        parts = [Part("quoted")]
        while not self.take('"'):
            if not self.peek():
                raise Unreadable("a quote is not closed")
            parts += self._piece(quoted=True)
        return parts

    def _dollar(self, *, quoted: bool) -> Word:
        while self.take("\\\n"):
            pass
        if self.peek(2) == "((" and (arithmetic := self.arithmetic()):
            return [arithmetic]
        if self.take("("):
            return [Part("command", splits=not quoted, body=self.commands(nested=True))]
        if self.take("["):
            return [Part("opaque", inner=self._until("]", opener="[", quoted=True))]
        if self.take("{"):
            start = self.position
            inner = self._until("}", quoted=quoted)
            source = self.text[start : self.position - 1]
            if source[:1] in (" ", "\t", "\n", "|") or source.endswith("@P"):
                raise Unreadable("a `${...}` in it runs code")
            name = source.partition(":?")[0]
            if _NAME.fullmatch(name):
                return [Part("variable", name, splits=not quoted, inner=inner)]
            return [Part("opaque", inner=inner)]
        if not quoted and self.take("'"):
            return [Part("quoted", re.sub(_ESCAPE, _unescaped, self._escaped_until("'")).partition("\0")[0])]
        if not quoted and self.take('"'):
            return self._double_quoted()
        if variable := _NAME.match(self.text, self.position):
            self.position = variable.end()
            return [Part("variable", variable[0], splits=not quoted)]
        return [Part("quoted", "$")]

    def _until(self, closer: str, *, opener: str = "", quoted: bool = False, comments: bool = False) -> Word:
        """With `quoted`, single quotes hide the closer but not a substitution, as in "${x:-'$(a)'}"."""
        self.descend()
        parts: Word = []
        unclosed, in_single_quotes = 1, False
        while character := self.peek():
            if quoted and character == "'":
                in_single_quotes = not in_single_quotes
            elif not in_single_quotes:
                unclosed += (character == opener) - (character == closer)
            if not unclosed:
                self.position += 1
                self.depth -= 1
                return parts
            if comments and character == "#" and self.text[self.position - 1] in " \t\n(":
                self.skip_line()
            elif not quoted and (self.take("<(") or self.take(">(")):
                parts.append(Part("process", body=self.commands(nested=True)))
            elif not in_single_quotes and self.take('"'):
                parts += self._double_quoted()
            else:
                parts += self._piece(quoted=quoted, escapable="$`\\\"'}")
        raise Unreadable(f"a `{closer}` is missing")

    def skip_line(self) -> None:
        end = self.text.find("\n", self.position)
        self.position = len(self.text) if end < 0 else end

    def _escaped_until(self, closer: str) -> str:
        start = self.position
        while not self.take(closer):
            if not self.peek():
                raise Unreadable("a quote is not closed")
            self.position += 2 if self.peek() == "\\" else 1
        return self.text[start : self.position - 1]


def _takes_parentheses(parts: Word) -> bool:
    """An array's values follow, or an extended glob's. `!(...)` alone is a negated subshell."""
    if not parts or parts[-1].kind != "text" or bare(parts) == "!":
        return False
    last = parts[-1].text[-1]
    return last in "?*+@!" or (last == "=" and bool(assigned_name(bare(_joined(parts)))))


def _joined(parts: Word) -> Word:
    runs: list[Word] = []
    for part in parts:
        if runs and part.kind == runs[-1][0].kind and part.kind in ("text", "quoted"):
            runs[-1].append(part)
        else:
            runs.append([part])
    return [run[0] if len(run) == 1 else Part(run[0].kind, "".join(part.text for part in run)) for run in runs]


def _unescaped(match: re.Match[str]) -> str:
    escape = match[1]
    if escape[0] in "01234567":
        return chr(int(escape, 8) % 256)
    return chr(int(escape[1:], 16)) if len(escape) > 1 else _LETTER_ESCAPES.get(escape, match[0])
