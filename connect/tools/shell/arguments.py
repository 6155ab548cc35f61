"""Sorts a program's arguments into options and operands."""

from __future__ import annotations

from connect.tools.shell.syntax import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.tables import Program


class Arguments:
    def __init__(self, words: list[str], program: Program) -> None:
        self.words = words
        self.options: list[tuple[str, str]] = []
        self.leading: list[tuple[str, str]] = []
        """The options before the first operand."""
        self.operands: list[str] = []
        self.positions: list[int] = []
        self.uncertain = False
        """Whether a word that is known only at run time could be an option."""
        self.abbreviates = program.get("abbreviates", False)
        self._read(program)

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.options if name in wanted]

    def _read(self, program: Program) -> None:
        everywhere = program.get("values", "").split()
        valued = everywhere + program.get("leading", "").split()
        index, ended = 0, False
        while index < len(self.words):
            word = self.words[index]
            index += 1
            if ended or len(word) < 2 or word[0] != "-":
                self.uncertain |= not ended and word.startswith(UNKNOWN)
                if not self.operands:
                    self.leading = list(self.options)
                    after = program.get("values_after", {}).items()
                    valued = everywhere + [
                        name for key, names in after if word in key.split() for name in names.split()
                    ]
                self.operands.append(word.lower() if program.get("any_case") else word)
                self.positions.append(index - 1)
                continue
            ended = word == "--"
            self.uncertain |= UNKNOWN in word.partition("=")[0]
            if self._option(word, valued, program) and index < len(self.words):
                self.options[-1] = self.options[-1][0], self.words[index]
                index += 1

    def _option(self, word: str, valued: list[str], program: Program) -> bool:
        """True if the next word is this option's value."""
        if word[1] == "-" or word in valued or program.get("single_dash"):
            name, equals, value = word.partition("=")
            self.options.append((name, value))
            return not equals and name in valued
        attached = program.get("attached", "").split()
        for end, letter in enumerate(word[1:], 2):
            name = "-" + letter
            if name in valued or name in attached:
                self.options.append((name, word[end:].removeprefix("=")))
                return name in valued and end == len(word)
            self.options.append((name, ""))
        return False
