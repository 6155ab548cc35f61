import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from connect.core.tools import Grade
from connect.tools.builtin.commands import run_command
from connect.tools.builtin.roots import Folder, Roots, existing_folder
from connect.tools.calls import Result, Tool
from connect.tools.functions import tool
from connect.tools.shell import UNGRADABLE, grade_command


def bash_tool(
    folder: Folder, *, timeout: float = 120.0, max_bytes: int = 50_000, environment: Mapping[str, str] | None = None
) -> Tool:
    """Commands start in `folder` but are not confined to it. Without `environment` they get this program's."""
    if not (timeout > 0 and max_bytes > 0):
        raise ValueError("`timeout` and `max_bytes` must be above zero.")
    start, longest = existing_folder(folder), timeout

    async def bash(
        command: str, timeout: Annotated[float, Field(gt=0, description=f"In seconds, up to {longest:g}.")] = longest
    ) -> Result:
        """Run a bash command and return its output and errors.

        Each call gets a new shell with no input. Whatever it leaves running in the background is ended.
        """
        seconds = min(timeout, longest)
        output, status = await run_command(
            ["bash", "-c", "--", command],
            folder=start,
            environment=os.environ if environment is None else environment,
            timeout=seconds,
            max_bytes=max_bytes,
        )
        if status is None:
            return Result.error(f"{output}\n[Timed out after {seconds:g} s, and was ended]".lstrip("\n"), "timeout")
        if status:
            return Result.error(f"{output}\n[Exit status {status}]".lstrip("\n"))
        return Result.of(output or "[No output]")

    roots = Roots([start])
    return replace(tool(bash, grade="destructive"), forms=lambda given: _forms(str(given.get("command", "")), roots))


def _forms(command: str, roots: Roots) -> list[str] | None:
    forms: list[str] = []

    def ran(text: str) -> None:
        forms.append(f"Bash({text})")

    def wrote(path: str) -> tuple[Grade, str]:
        forms.extend(roots.forms(path, "Edit", "Write"))
        return "mutating", ""

    _, reason = grade_command(command, cwd=roots.folders[0], grade_write=wrote, regrade=ran, restrict=ran)
    return None if reason.startswith(UNGRADABLE) else forms
