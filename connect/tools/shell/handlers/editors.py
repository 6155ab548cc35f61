"""sed and awk, whose scripts mostly print but can write files and run commands."""

from __future__ import annotations

import re

from connect.tools.shell.syntax import UNKNOWN, Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.programs import Call

_SED_STEP = r"""
    [\s\d,$!~+;{}pPdDnNgGhHxlqQz=IM]+ | /(?:[^/\\]|\\.)*/ | [aicrR\#][^\n]* | [:btT][^;\n]*
    | [sy](?P<mark>[^\\\n]) (?:(?:(?!(?P=mark))[^\\]|\\.)*(?P=mark)){2} [gpiImM\d]*
    | (?P<effect>[wWe])[ ]*(?P<operand>[^\n]*)
"""
# The searches below take quadratic time at worst.
_MAX_AWK_LENGTH = 20_000
_STRING = r'"(?:[^"\\\n]|\\.)*"'


def sed(call: Call) -> None:
    arguments = call.arguments
    # BSD's `-i ''` leaves an empty operand.
    files = [operand for operand in arguments.operands if operand]
    scripts = arguments.values("-e --expression")
    if not scripts and not arguments.values("-f --file"):
        scripts, files = files[:1], files[1:]
    for script in scripts:
        _sed_script(call, script)
    if any(name in ("-i", "-I") or (len(name) > 2 and "--in-place".startswith(name)) for name, _ in arguments.options):
        for file in files:
            call.write(file)


def _sed_script(call: Call, script: str) -> None:
    if not script.strip("0123456789,$;pdq "):
        return
    steps, position = re.compile(_SED_STEP, re.VERBOSE | re.DOTALL), 0
    while step := steps.match(script, position):
        position = step.end()
        if step["effect"] == "e":
            call.unsafe("has a script that runs a command")
            call.script(step["operand"])
        elif step["effect"]:
            call.write(step["operand"])
    if position < len(script) or UNKNOWN in script:
        call.unsafe("has a script that is not known to only print")


def awk(call: Call) -> None:
    for script in call.arguments.values("-e --source") or call.arguments.operands[:1]:
        if len(script) > _MAX_AWK_LENGTH:
            raise Unreadable("its awk script is too long")
        code = re.sub(_STRING, '""', script)
        if UNKNOWN in script or re.search(r"system\s*\(|\|&?\s*getline|@\s*(load|include|\w+\()", script):
            call.unsafe("has a script that may run a command")
        if re.search(r"printf?\b[^;}\n]*[>|]", code):
            call.unsafe("has a script that may write a file or run a command")
            for target in re.findall(rf"printf?\b[^;}}\n>]*>>?\s*({_STRING})", script):
                call.write(target[1:-1])
        for command in re.findall(rf"system\s*\(\s*({_STRING})", script):
            if "\\" not in command:
                call.script(command[1:-1])
