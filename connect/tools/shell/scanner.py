"""Reduces a script to a skeleton of keywords and operators, with a numbered slot for each simple command.

Given raw text, tree-sitter-bash hides substitutions in heredocs and `${x:-...}`, joins the lines after a three-stage
pipeline into one command, and rejects `python <<EOF 2>&1 | tail`. It gets none of that wrong in a skeleton.
"""

from __future__ import annotations

import re

from connect.tools.shell.syntax import MAX_COMMANDS, RESERVED, Command, Part, Redirect, Unreadable, bare
from connect.tools.shell.tree import build
from connect.tools.shell.words import WordReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.syntax import Node, Word

_REDIRECT = re.compile(r"\d*(?:<<<|<<-?|<[>&]|>[>&|]|[<>](?!\())|&>>?")
_OPERATORS = {";;&": ";;", ";;": ";;", ";&": ";;", "&&": "&&", "||": "||", "|&": "|", "|": "|", ";": ";", "&": "&"}
_CLOSERS = frozenset({"fi", "done", "esac", "}", ")"})


class Scanner(WordReader):
    def commands(self, *, nested: bool = False) -> Node:
        self.descend()
        skeleton = _Skeleton(self, nested)
        skeleton.read()
        self.depth -= 1
        return build(" ".join(skeleton.tokens), skeleton.slots)


class _Skeleton:
    def __init__(self, reader: Scanner, nested: bool) -> None:
        self.reader = reader
        self.nested = nested
        self.tokens: list[str] = []
        self.slots: list[Command] = []
        self.open: Command | None = None
        self.heredocs: list[tuple[Redirect, str, bool]] = []
        self.parentheses = 0

    def read(self) -> None:
        reader = self.reader
        while character := self._skip():
            if character == "\n":
                self._newline()
                self._end_statement()
            elif redirect := _REDIRECT.match(reader.text, reader.position):
                reader.position = redirect.end()
                self._redirect(redirect[0])
            elif character in "|&;":
                self._operator()
            elif character == "(":
                self._parenthesis()
            elif reader.take(")"):
                if self.nested and not self.parentheses:
                    return
                self.parentheses -= 1
                self._emit(")")
            elif word := reader.word():
                self._word(word)
        if self.nested:
            raise Unreadable("a `)` is missing")

    def _skip(self, *, newlines: bool = False) -> str:
        """Passes blanks and comments, and returns the next character."""
        reader = self.reader
        while True:
            character = reader.peek()
            if character == "#":
                reader.skip_line()
            elif newlines and character == "\n":
                self._newline()
            elif not (reader.take(" ") or reader.take("\t") or reader.take("\\\n")):
                return character

    def _emit(self, *tokens: str) -> None:
        self.tokens += tokens
        self.open = None

    def _slot(self, words: list[Word], prefix: str = "c") -> Command:
        if len(self.slots) >= MAX_COMMANDS:
            raise Unreadable("it holds too many commands")
        self.tokens.append(f"{prefix}{len(self.slots)}")
        self.open = Command(words)
        self.slots.append(self.open)
        return self.open

    def _after_compound(self) -> bool:
        return bool(self.tokens) and self.tokens[-1] in _CLOSERS

    def _end_statement(self) -> None:
        if self.open or self._after_compound():
            self._emit(";")

    def _operator(self) -> None:
        operator = next(token for text, token in _OPERATORS.items() if self.reader.take(text))
        if operator == ";;":
            self._end_statement()
        self._emit(operator)
        if operator == ";;":
            self._case_patterns()

    def _parenthesis(self) -> None:
        reader = self.reader
        if not self.open and reader.peek(2) == "((" and (arithmetic := reader.arithmetic()):
            self._slot([[Part("text", "test")], [arithmetic]])
            return
        reader.take("(")
        if self.open and len(self.open.words) == 1 and self._skip() == ")":
            reader.take(")")
            self._emit("()")
        else:
            self.parentheses += 1
            self._emit("(")

    def _word(self, word: Word) -> None:
        keyword = bare(word)
        if self.open:
            self.open.words.append(word)
        elif keyword not in RESERVED:
            self._slot([word])
        elif keyword in ("for", "select"):
            self._for()
        elif keyword == "case":
            self._emit("case")
            self._slot([[Part("text", "test")], self._required()])
            if bare(self._required(newlines=True)) != "in":
                raise Unreadable("a `case` has no `in`")
            self._emit("in")
            self._case_patterns()
        elif keyword == "function":
            self._slot([self._required()])
            if self._skip() == "(":
                self._parenthesis()
            else:
                self._emit("()")
        elif keyword == "[[":
            self._slot([[Part("text", "test")], *self._condition()])
        elif keyword == "time" and self._skip() == "-":
            self._slot([word])
        elif keyword not in ("!", "time", "coproc"):
            self._emit(keyword)

    def _required(self, *, newlines: bool = False) -> Word:
        self._skip(newlines=newlines)
        if word := self.reader.word():
            return word
        raise Unreadable("a word is missing")

    def _for(self) -> None:
        reader = self.reader
        self._emit("for")
        if self._skip() == "(" and (arithmetic := reader.arithmetic()):
            self._slot([[Part("text", "_")], [arithmetic]])
        else:
            words = self._slot([self._required()]).words
            self._skip(newlines=True)
            if reader.take("in"):
                while self._skip() not in ";\n":
                    words.append(self._required())
            else:
                words.append([Part("opaque")])
        self._skip()
        reader.take(";")
        self._emit("in", "x", ";")

    def _case_patterns(self) -> None:
        reader = self.reader
        self._skip(newlines=True)
        reader.take("(")
        patterns = [self._required()]
        if bare(patterns[0]) == "esac":
            self._emit("esac")
            return
        while self._skip() == "|":
            reader.take("|")
            patterns.append(self._required())
        if not reader.take(")"):
            raise Unreadable("a `)` is missing")
        self._slot([[Part("text", "test")], *patterns])
        # The empty command keeps this `)` from reading as the end of a subshell.
        self._emit(")")
        self._slot([])
        self._emit(";")

    def _condition(self) -> list[Word]:
        words: list[Word] = []
        while self._skip(newlines=True):
            if not (word := self.reader.word()):
                self.reader.position += 1
            elif bare(word) == "]]":
                return words
            words.append(word)
        raise Unreadable("a `]]` is missing")

    def _redirect(self, operator: str) -> None:
        if not self.open and self._after_compound():
            self._emit("|")
            self._slot([], prefix="r")
        command = self.open or self._slot([])
        self._skip()
        start = self.reader.position
        redirect = Redirect(operator, self._required())
        command.redirects.append(redirect)
        if operator.lstrip("0123456789") in ("<<", "<<-"):
            if any(part.kind not in ("text", "quoted") for part in redirect.target):
                raise Unreadable("a heredoc's delimiter holds an expansion")
            source = self.reader.text[start : self.reader.position].replace("\\\n", "")
            delimiter = "".join(part.text for part in redirect.target)
            self.heredocs.append((redirect, delimiter, source != delimiter))

    def _newline(self) -> None:
        self.reader.take("\n")
        for redirect, delimiter, quoted in self.heredocs:
            body = self._heredoc(delimiter, quoted=quoted, indented=redirect.operator.endswith("-"))
            redirect.target = [Part("quoted", body)] if quoted else Scanner(body, self.reader.depth).document()
        self.heredocs.clear()

    def _heredoc(self, delimiter: str, *, quoted: bool, indented: bool) -> str:
        reader = self.reader
        lines = []
        while reader.peek():
            while indented and reader.take("\t"):
                pass
            start = reader.position
            reader.skip_line()
            while not quoted and _continues(reader.text, reader.position) and reader.take("\n"):
                reader.skip_line()
            line = reader.text[start : reader.position]
            line = line if quoted else line.replace("\\\n", "")
            reader.take("\n")
            if line == delimiter:
                break
            if self.nested and line.startswith(delimiter + ")"):
                reader.position = start + len(delimiter)
                break
            lines.append(line + "\n")
        return "".join(lines)


def _continues(text: str, end: int) -> bool:
    line = text[text.rfind("\n", 0, end) + 1 : end]
    return (len(line) - len(line.rstrip("\\"))) % 2 == 1
