"""Clients show a tool as `mcp__SERVER__TOOL`, so that is what people type. The gate sees only `TOOL`."""

from collections.abc import Callable
from dataclasses import replace

from connect.core.tools import ToolPolicy
from mcp_gate.tool_list import CLIENT_PREFIX, unmatched_warning


def without_prefix(policy: ToolPolicy, name: str | None, warn: Callable[[str], None]) -> ToolPolicy:
    """Takes the prefix off the patterns that name this gate. It warns now, as clients log only early stderr."""
    prefix = f"{CLIENT_PREFIX}{name}__"

    def bare(pattern: str) -> str:
        return pattern if name is None else pattern.removeprefix(prefix)

    for pattern in policy.patterns:
        if bare(pattern) != pattern:
            warn(f"The pattern {pattern} has a client's prefix, and is taken as {bare(pattern)}.")
        elif pattern.startswith(CLIENT_PREFIX):
            warn(unmatched_warning(pattern))
    return replace(
        policy,
        allow=None if policy.allow is None else tuple(map(bare, policy.allow)),
        deny=tuple(map(bare, policy.deny)),
        require_approval=tuple(map(bare, policy.require_approval)),
        grades={bare(pattern): grade for pattern, grade in policy.grades.items()},
    )
