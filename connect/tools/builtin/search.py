"""`glob` and `grep`, as a script that needs only the standard library.

It is a process of its own because a regular expression that backtracks for hours cannot be stopped in a thread.
"""

import json
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

_SKIPPED = frozenset({".git", ".hg", ".svn", ".venv", "__pycache__", "node_modules"})
"""By `**` only: a pattern or a path can still name them."""
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_SHOWN_CHARACTERS = 300
_MAX_LINE_CHARACTERS = 1 << 22
_SNIFFED_BYTES = 8192


def is_inside(real: str, roots: Sequence[str]) -> bool:
    return any(real == root or real.startswith(root.rstrip("/") + "/") for root in roots)


def is_binary(descriptor: int) -> bool:
    return b"\0" in os.pread(descriptor, _SNIFFED_BYTES, 0)


def find(start: str, pattern: str, roots: Sequence[str]) -> Iterator[str]:
    seen = set()
    for alternative in _alternatives(pattern):
        steps = [step for step in alternative.split("/") if step not in ("", ".")]
        for path in _walk(start, [*steps, "*"] if steps[-1:] == ["**"] else steps, roots):
            if path not in seen:
                seen.add(path)
                yield path


def _alternatives(pattern: str) -> Iterator[str]:
    if braces := _BRACES.search(pattern):
        for choice in braces[1].split(","):
            yield from _alternatives(pattern[: braces.start()] + choice + pattern[braces.end() :])
    else:
        yield pattern


def _walk(path: str, steps: Sequence[str], roots: Sequence[str]) -> Iterator[str]:
    try:
        if not is_inside(os.path.realpath(path, strict=True), roots):
            return
        entries = sorted(os.scandir(path), key=lambda entry: entry.name) if steps else []
    except OSError:
        return
    if not steps:
        yield path
    elif steps[0] == "**":
        yield from _walk(path, steps[1:], roots)
        for entry in entries:
            # Links are not followed here, as they can form a loop.
            if entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED:
                yield from _walk(entry.path, steps, roots)
    else:
        for entry in entries:
            # A folder may really be called `[id]`.
            if entry.name == steps[0] or fnmatchcase(entry.name, steps[0]):
                yield from _walk(entry.path, steps[1:], roots)


def matching_lines(path: str, expression: re.Pattern[str]) -> Iterator[str]:
    with suppress(OSError):
        if not stat.S_ISREG(os.stat(path).st_mode):
            return
        with open(path, encoding="utf-8", errors="replace", newline="\n") as file:
            if is_binary(file.fileno()):
                return
            number = 1
            while piece := file.readline(_MAX_LINE_CHARACTERS):
                line = piece.rstrip("\r\n")
                if found := expression.search(line):
                    yield f"{number}:{_around(line, found.start())}"
                number += piece.endswith("\n")


def _around(line: str, position: int) -> str:
    start = max(0, min(position - _MAX_SHOWN_CHARACTERS // 3, len(line) - _MAX_SHOWN_CHARACTERS))
    end = start + _MAX_SHOWN_CHARACTERS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")


def search(roots: list[str], start: str, glob: str, regex: str | None, ignore_case: bool, max_bytes: int) -> None:
    try:
        expression = None if regex is None else re.compile(regex, re.IGNORECASE if ignore_case else 0)
    except (re.error, OverflowError, RecursionError) as error:
        sys.exit(f"The pattern is not a valid regular expression: {error}.")
    for path in find(start, glob, roots):
        shown = path.removeprefix(roots[0].rstrip("/") + "/")
        if expression is None:
            lines: Iterator[str] = iter([shown + "/" * os.path.isdir(path)])
        else:
            lines = (f"{shown}:{line}" for line in matching_lines(path, expression))
        for line in lines:
            data = line.encode(errors="replace") + b"\n"
            if (max_bytes := max_bytes - len(data)) < 0:
                print("[There are more. Narrow the search]")
                return
            # Unbuffered, so that what was found survives a timeout.
            os.write(1, data)


if __name__ == "__main__":
    search(**json.loads(sys.argv[1]))
