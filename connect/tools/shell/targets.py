"""Finds the paths that a program writes to or deletes, from its `writes` entry."""

from __future__ import annotations

import os

from connect.tools.shell.expansion import with_home
from connect.tools.shell.findings import absolute
from connect.tools.shell.rules import first_match

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.programs import Call


def targets(call: Call) -> list[str]:
    found = []
    for patterns, selectors in call.program["writes"].items():
        if first_match(patterns, call.arguments) is not None:
            found += [target for selector in selectors.split() for target in _selected(selector, call)]
    return [target for target in found if target != "-"]


def _selected(selector: str, call: Call) -> list[str]:
    operands = call.arguments.operands
    if selector == ".":
        return ["./_"]
    if selector == "into":
        return _destinations(call)
    if selector.endswith("/"):
        return [os.path.join(directory, "_") for directory in _selected(selector[:-1], call)]
    if selector.endswith("="):
        return [with_home(word.removeprefix(selector), call.scope) for word in operands if word.startswith(selector)]
    if ":" in selector:
        start, stop = (int(bound) if bound else None for bound in selector.split(":"))
        return operands[start:stop]
    return call.arguments.values(selector)


def _destinations(call: Call) -> list[str]:
    """As for cp: the last operand or, if that is a directory, each source's name in it."""
    sources = call.arguments.operands
    directories = call.arguments.values("--target-directory" + " -t" * ("-t" in call.program.get("values", "").split()))
    if not directories:
        if len(sources) < 2:
            return [os.path.basename(source) for source in sources]
        *sources, last = sources
        if ":" in last.partition("/")[0]:
            return []  # It is on another host.
        if len(sources) == 1 and not last.endswith("/") and not any(map(os.path.isdir, absolute(last, call.scope))):
            return [last]
        directories = [last]
    return [
        os.path.join(directories[-1], name if (name := os.path.basename(path)).strip(".") else "_") for path in sources
    ]
