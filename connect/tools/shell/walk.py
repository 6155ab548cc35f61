"""Visits every command that a script could run, following its directory, variables and pipes."""

from __future__ import annotations

from connect.tools.shell.environment import assign
from connect.tools.shell.expansion import fields, whole, with_home
from connect.tools.shell.plain import parse_plain
from connect.tools.shell.programs import run
from connect.tools.shell.syntax import (
    FETCHED,
    MAX_COMMANDS,
    MAX_DEPTH,
    MAX_LENGTH,
    MAX_WORDS,
    UNKNOWN,
    Command,
    Unreadable,
    assigned_name,
    bare,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.findings import Findings
    from connect.tools.shell.scope import Scope
    from connect.tools.shell.syntax import Compound, Node, Redirect, Word

_MAX_ROUNDS = 100
_DECLARATIONS = ("export", "local", "declare", "typeset", "readonly")


class Walk:
    """Each visit returns what the command prints, as far as that is known."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.pipes: dict[str, str] = {}
        self._depth = self._commands = self._words = self._rounds = self._length = 0

    def script(self, text: str, scope: Scope) -> str:
        self._length += len(text)
        if self._length > MAX_LENGTH:
            raise Unreadable("it is too long")
        if "\0" in text:
            raise Unreadable("it holds a null byte")
        tree: Node | None = parse_plain(text)
        if tree is None:
            from connect.tools.shell.scanner import Scanner

            tree = Scanner(text, 0).commands()
        return self.node(tree, scope)

    def node(self, node: Node, scope: Scope) -> str:
        self._descend()
        stdin = scope.stdin
        output = self._simple(node, scope) if isinstance(node, Command) else self._compound(node, scope)
        scope.stdin = stdin
        self._depth -= 1
        return output

    def command(self, words: list[str], scope: Scope, assignments: list[str] | None = None) -> str:
        self._commands += 1
        self._words += len(words)
        if self._commands > MAX_COMMANDS or self._words > MAX_WORDS:
            raise Unreadable("it holds too many commands or words")
        self._descend()
        findings = self.findings
        overruled = findings.overruled
        findings.overruled |= findings.regraded((assignments or []) + words)
        if not assignments:
            output = run(words, scope, self) if words else ""
        else:
            before = dict(scope.variables)
            for assignment in assignments:
                assign(assignment, scope, self, exported=bool(words))
            output = self.command(words, scope) if words else ""
            if words:
                scope.variables = before
        findings.overruled = overruled
        self._depth -= 1
        return output

    def pipe(self, content: str) -> str:
        """The file name that stands for a process substitution."""
        name = f"/dev/fd/{63 + len(self.pipes)}"
        self.pipes[name] = content
        return name

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > 2 * MAX_DEPTH:
            raise Unreadable("it nests too deeply")

    def _simple(self, command: Command, scope: Scope) -> str:
        assignments: list[str] = []
        words: list[str] = []
        for word in command.words:
            if (not words or words[0] in _DECLARATIONS) and _assigns(word):
                name, equals, value = whole(word, scope, self).partition("=")
                (words or assignments).append(name + equals + with_home(value, scope))
            else:
                words += fields(word, scope, self)
        if words and not bare(command.words[len(assignments)]) and _expands(command.words[len(assignments)]):
            self.findings.note("mutating", words[0], "is a program named only at run time")
        for redirect in command.redirects:
            self._redirect(redirect, scope)
        return self.command(words, scope, assignments)

    def _redirect(self, redirect: Redirect, scope: Scope) -> None:
        operator = redirect.operator.lstrip("0123456789")
        if operator.startswith("<<"):
            scope.stdin = whole(redirect.target, scope, self)
            return
        for target in fields(redirect.target, scope, self):
            if operator == "<":
                scope.stdin = self.pipes.get(target, UNKNOWN)
            elif not (operator.endswith("&") and (target == "-" or target.removesuffix("-").isdigit())):
                self.findings.write(operator, target, scope)

    def _compound(self, node: Compound, scope: Scope) -> str:
        for redirect in node.redirects:
            self._redirect(redirect, scope)
        if node.shape == "pipeline":
            output = scope.stdin
            for stage in node.children:
                inner = scope.copy()
                inner.stdin = output
                output = self.node(stage, inner)
            return output
        if node.shape == "function":
            scope.functions[bare(node.words[0])] = node.children[0]
            self.node(node.children[0], scope.copy())
            return ""
        if node.shape == "either":
            branches = [scope.copy() for _ in node.children]
            outputs = [self.node(child, branch) for child, branch in zip(node.children, branches, strict=True)]
            for branch in branches:
                scope.merge(branch)
            return _together([UNKNOWN, *outputs])
        if node.shape == "for":
            return self._for(node, scope)
        if node.shape == "while":
            return self._repeat(node, scope)
        return self._each(node, scope.copy() if node.shape == "subshell" else scope)

    def _each(self, node: Compound, scope: Scope) -> str:
        return _together([self.node(child, scope) for child in node.children])

    def _for(self, node: Compound, scope: Scope) -> str:
        name = bare(node.words[0])
        values = [value for word in node.words[1:] for value in fields(word, scope, self)]
        if values and self._rounds + len(values) <= _MAX_ROUNDS:
            self._rounds += len(values)
        else:
            values = [UNKNOWN]
        outputs = []
        for value in values:
            assign(f"{name}={value}", scope, self, exported=False)
            outputs.append(self._each(node, scope))
        return _together(outputs)

    def _repeat(self, node: Compound, scope: Scope) -> str:
        """A second round starts from whatever the first one changed."""
        first = scope.copy()
        output = self._each(node, first)
        if (first.directories, first.variables) != (scope.directories, scope.variables):
            scope.merge(first)
            self._each(node, scope.copy())
        return _together([UNKNOWN, output])


def _assigns(word: Word) -> bool:
    if not word or word[0].kind != "text":
        return False
    subscripted = "[" in word[0].text
    return bool(assigned_name("".join(part.text for part in word) if subscripted else word[0].text))


def _expands(word: Word) -> bool:
    return any(part.kind not in ("text", "quoted") for part in word)


def _together(outputs: list[str]) -> str:
    if sum(map(len, outputs)) > MAX_LENGTH:
        return FETCHED
    return "".join(output + "\n" if output.startswith(UNKNOWN) else output for output in outputs)
