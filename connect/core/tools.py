"""The rules for tool calls, with the decision that applies them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from connect.core.decision import ALLOWED, GRADES, Decision, decide, regraded, restricted_by, ruled_out

__all__ = [
    "ALLOWED",
    "GRADES",
    "Decision",
    "Grade",
    "ToolPolicy",
    "Verdict",
    "decide",
    "grade_of",
    "restricted_by",
    "ruled_out",
]

Grade = Literal["safe", "mutating", "destructive"]
Verdict = Literal["allow", "deny", "hold"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolPolicy:
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    max_calls: int | None = None
    max_danger: Grade | None = None
    grades: Mapping[str, Grade] = field(default_factory=dict)
    require_approval: tuple[str, ...] = ()
    approval_timeout: float = 600.0

    @property
    def patterns(self) -> list[str]:
        return list(dict.fromkeys((*(self.allow or ()), *self.deny, *self.require_approval, *self.grades)))

    def regraded(self, name: str) -> Grade | None:
        return regraded(self.grades, name) if self.grades else None


def grade_of(annotations: object) -> Grade:
    """From MCP's tool annotations, by whose defaults a tool that says nothing is destructive."""
    if not isinstance(annotations, Mapping):
        return "destructive"
    if annotations.get("readOnlyHint") is True:
        return "safe"
    return "mutating" if annotations.get("destructiveHint") is False else "destructive"
