"""The one decision about a tool call. Each gate only translates its own input, and the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from connect.core.patterns import matches, matches_any, specificity

Grade = Literal["safe", "mutating", "destructive"]
Verdict = Literal["allow", "deny", "hold"]

GRADES: tuple[Grade, ...] = ("safe", "mutating", "destructive")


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
        """The most specific pattern wins, and of equals the more dangerous grade."""
        found = (pattern for pattern in self.grades if matches(pattern, name))
        best = max(found, key=lambda pattern: (specificity(pattern), GRADES.index(self.grades[pattern])), default=None)
        return None if best is None else self.grades[best]


class Decision(NamedTuple):
    verdict: Verdict
    code: str
    reason: str
    """It follows the tool's name, and is written for the model as much as for a person."""


ALLOWED = Decision("allow", "allowed", "is allowed")


def decide(policy: ToolPolicy, name: str, grade: Grade, calls_made: int = 0) -> Decision:
    """`grade` is the tool's grade after any regrading."""
    if refusal := ruled_out(policy, name, grade):
        return refusal
    if policy.max_calls is not None and calls_made >= policy.max_calls:
        return Decision(
            "deny", "max_tool_calls", f"cannot run, as the limit of {policy.max_calls} tool calls is used up"
        )
    if pattern := restricted_by(policy.require_approval, name):
        return Decision("hold", "approval_required", f"needs a person's approval (rule: {pattern})")
    return ALLOWED


def ruled_out(policy: ToolPolicy, name: str, grade: Grade) -> Decision | None:
    """Why a tool can never be called, and so need not be offered."""
    if pattern := restricted_by(policy.deny, name):
        return Decision("deny", "tool_denied", f"is denied by the user's policy (rule: {pattern})")
    if policy.allow is not None and not matches_any(policy.allow, name):
        return Decision("deny", "tool_not_allowed", "is not among the tools that the user's policy allows")
    if policy.max_danger is not None and GRADES.index(grade) > GRADES.index(policy.max_danger):
        reason = f"is graded {grade}, and the user's policy allows nothing above {policy.max_danger}"
        return Decision("deny", "max_danger", reason)
    return None


def restricted_by(patterns: tuple[str, ...], name: str) -> str | None:
    """Some servers find a tool whatever its case or padding, so a restriction ignores both."""
    folded = name.strip().casefold()
    return next((pattern for pattern in patterns if matches(pattern.casefold(), folded)), None)


def grade_of(annotations: object) -> Grade:
    """From MCP's tool annotations, by whose defaults a tool that says nothing is destructive."""
    if not isinstance(annotations, Mapping):
        return "destructive"
    if annotations.get("readOnlyHint") is True:
        return "safe"
    return "mutating" if annotations.get("destructiveHint") is False else "destructive"
