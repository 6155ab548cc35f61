"""Grades a shell command by the worst thing that it would do."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from connect.core.tools import Grade

_ORDER = ("safe", "mutating", "destructive")
_SAFE = ("ls", "cat", "wc", "pwd", "echo", "grep", "head", "git status", "git log", "git diff", "kubectl get")
_DESTRUCTIVE = ("rm -rf", "rm -r", "git reset --hard", "git clean", "git push --force", "terraform destroy")


def grade_command(
    command: str,
    *,
    cwd: str,
    grade_write: Callable[[str], tuple[Grade, str]],
    regrade: Callable[[str], Grade | None] | None = None,
) -> tuple[Grade, str]:
    found: list[tuple[Grade, str]] = []
    for part in command.replace("&&", ";").replace("|", ";").split(";"):
        part, _, target = part.partition(">")
        text = " ".join(part.split())
        if target.strip():
            found.append(grade_write(os.path.join(cwd, os.path.expanduser(target.strip()))))
        if regrade and (grade := regrade(text)):
            found.append((grade, f"the policy grades `{text[:40]}`"))
        elif text.startswith(_DESTRUCTIVE):
            found.append(("destructive", f"`{text[:40]}` loses data"))
        elif any(f"{text} ".startswith(f"{name} ") for name in _SAFE):
            found.append(("safe", f"`{text[:40]}` only reads"))
        else:
            found.append(("mutating", f"`{text[:40]}` may change things"))
    return max(found, key=lambda finding: _ORDER.index(finding[0]))
