"""The parts of a git command that hold settings, other commands or ambiguous names."""

from __future__ import annotations

import os

from connect.tools.shell.environment import grade_setting
from connect.tools.shell.findings import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.programs import Call


def git(call: Call) -> None:
    for option, setting in call.arguments.leading:
        if option == "-c":
            name, _, value = setting.partition("=")
            if name.startswith("alias.") and not value.startswith("!"):
                value = f"git {value}"
            grade_setting(name.lower(), value, call.scope, call.walk)
    operands = call.arguments.operands
    if operands[:2] == ["submodule", "foreach"] and len(operands) > 2:
        call.script(" ".join(call.arguments.words[call.arguments.positions[2] :]))
    elif operands[:1] == ["checkout"] and not call.arguments.values("--ours --theirs -b -B"):
        # Only the disk says whether a name is a branch or a file.
        if any(os.path.isfile(path) for name in operands[1:] for path in absolute(name, call.scope)):
            call.destructive("discards uncommitted changes")
    elif operands[:1] == ["rebase"]:
        for text in call.arguments.values("-x --exec"):
            call.script(text)
