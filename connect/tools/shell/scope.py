"""What is known of the shell at one point of a script: where it is, its variables and its input."""

from __future__ import annotations

import os

from connect.tools.shell.syntax import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.syntax import Node

_MAX_DIRECTORIES = 16
_INHERITED = (
    "HOME", "TMPDIR", "XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR",
    "CONNECT_HOME", "CONNECT_POLICY", "CONNECT_AUDIT_LOG",
)  # fmt: skip


class Scope:
    def __init__(self, cwd: str) -> None:
        self.start = os.path.abspath(cwd)
        self.directories = [self.start]
        """More than one after a `cd` that may not have run."""
        self.previous = [UNKNOWN]
        self.pushed: list[list[str]] = []
        self.variables = {name: os.environ[name] for name in _INHERITED if os.environ.get(name)}
        self.variables.setdefault("HOME", os.path.expanduser("~"))
        self.functions: dict[str, Node] = {}
        self.stdin = UNKNOWN
        self.remote = False
        """In a container or on another host, where paths are not this machine's."""

    def copy(self) -> Scope:
        scope = object.__new__(Scope)
        vars(scope).update(vars(self), variables=dict(self.variables), functions=dict(self.functions))
        return scope

    def value(self, name: str) -> str:
        if name == "PWD" and len(self.directories) == 1:
            return self.directories[0]
        return self.variables.get(name, UNKNOWN)

    def enter(self, target: str) -> None:
        here = self.directories
        if target == "-":
            self.directories = self.previous
        elif target.startswith(UNKNOWN):
            self.directories = [target]
        else:
            self.directories = list(dict.fromkeys(os.path.normpath(os.path.join(path, target)) for path in here))
        self.previous = here

    def merge(self, other: Scope) -> None:
        """Allows for a branch that may or may not have run."""
        self.directories = list(dict.fromkeys(other.directories + self.directories))[:_MAX_DIRECTORIES]
        self.functions.update(other.functions)
        for name, value in other.variables.items():
            # A value from a branch is kept if there is no other, since a known target says more than none.
            if self.variables.setdefault(name, value) != value:
                self.variables[name] = value if UNKNOWN in value else UNKNOWN
