"""Shells and other interpreters, which take code from an option, a file or their input."""

from __future__ import annotations

from connect.tools.shell.syntax import FETCHED, UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.programs import Call

_STDIN = ("-", "/dev/stdin", "/dev/fd/0")
_LITERAL = r""" "{3}.*?"{3} | '{3}.*?'{3} | "(?:[^"\\\n]|\\.)*"? | '(?:[^'\\\n]|\\.)*'? """


def shell(call: Call) -> str | None:
    arguments, scope = call.arguments, call.scope.copy()
    operands = arguments.operands
    while operands[:1] and operands[0].startswith("+"):
        operands = operands[2 if operands[0] in ("+o", "+O") else 1 :]
    options = {name for name, _ in (arguments.leading if operands == arguments.operands != [] else arguments.options)}
    if "-n" in options and options.isdisjoint(("-i", "-c")):
        return ""
    if "-c" in options:
        scope.variables.update({str(number): word for number, word in enumerate(operands[1:11])})
        return call.script("".join(operands[:1]), scope)
    code = _source(call, [] if "-s" in options else operands)
    scope.stdin = UNKNOWN
    if code is None:
        call.unsafe("runs a script, which is not read")
        return None
    return call.script(code, scope)


def remote_shell(call: Call) -> None:
    """ssh with no command runs its input."""
    if len(call.arguments.operands) == 1 and call.scope.stdin != UNKNOWN and not call.wraps:
        scope = call.scope.copy()
        scope.remote, scope.stdin = True, UNKNOWN
        call.script(call.scope.stdin, scope)


def login_shell(call: Call) -> None:
    """So does `sudo -s`."""
    if not call.wraps and call.arguments.values("-s -i --shell --login"):
        call.walk.command(["sh"], call.scope.copy())


def interpreter(call: Call) -> None:
    if call.wraps:
        return
    inline = call.arguments.values(call.program.get("code", ""))
    for code in inline or [_source(call, call.arguments.operands) or UNKNOWN]:
        if code.lstrip().startswith(FETCHED):
            call.destructive("runs code that was downloaded or decoded")
        elif code != UNKNOWN:
            _search(call, code)


def _source(call: Call, operands: list[str]) -> str | None:
    if not operands or operands[0] in _STDIN:
        return call.scope.stdin
    return call.walk.pipes.get(operands[0])


def _search(call: Call, code: str) -> None:
    """Looks for the best-known dangerous calls, passing over strings and comments."""
    from connect.tools.shell.tables.code import DELETES_TREE, HINTS, RUNS_SHELL

    if not any(hint in code for hint in HINTS):
        return
    import re

    pattern = rf"(?P<deletes>{DELETES_TREE}) | (?:{RUNS_SHELL})\(\s*(?P<script>{_LITERAL}) | {_LITERAL}"
    for found in re.finditer(pattern + r"| `[^`]*` | (?:\#|//\ )[^\n]*", code, re.VERBOSE | re.DOTALL):
        if found["deletes"]:
            call.destructive("is given code that deletes a directory tree")
        elif found["script"] and "\\" not in found["script"]:
            call.script(found["script"][1:-1])
