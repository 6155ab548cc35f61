"""Grades a shell command by the worst thing that it would do.

The hook imports this for every command, so nothing here loads a slow module, a table or the parser before it must.
"""

from __future__ import annotations

from connect.tools.shell.findings import Findings
from connect.tools.shell.scope import Scope
from connect.tools.shell.syntax import Unreadable
from connect.tools.shell.walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from connect.core.tools import Grade

__all__ = ["UNGRADABLE", "grade_command"]

UNGRADABLE = "the command cannot be graded"
"""How the reason starts when some of what would run was not seen."""


def grade_command(
    command: str,
    *,
    cwd: str,
    grade_write: Callable[[str], tuple[Grade, str]],
    regrade: Callable[[str], Grade | None] | None = None,
    restrict: Callable[[str], Grade | None] | None = None,
) -> tuple[Grade, str]:
    """The command's grade, and a clause that says why.

    `grade_write` judges writing to or deleting an absolute path. `regrade` may replace the grade of one simple
    command, given its words joined by spaces. `restrict` is given its plain spelling where that differs, such as
    `git push` for `/usr/bin/git -C lib push`, and can only raise the grade.
    """
    findings = Findings(grade_write, regrade, restrict)
    try:
        Walk(findings).script(command, Scope(cwd))
    except Unreadable as error:
        return "destructive", f"{UNGRADABLE}, as {error}"
    except RecursionError:
        return "destructive", f"{UNGRADABLE}, as it nests too deeply"
    return findings.worst()
