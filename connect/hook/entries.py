"""What the hook writes in the audit log."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.hook.calls import Call
    from connect.hook.events import Event

MAX_TEXT = 4000
_MAX_PATHS = 50
_OMITTED = "[...]"
_WORD = r"""(?:'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\\.|[^\s;|&<>()'"\\])++"""
_TO_FILE = r"[ \t]*+(?:>(?!&)|\|\s*+(?:sudo )?tee\b)"


def entry(event: Event | None, call: Call | None, decision: str, code: str, reason: str) -> dict[str, object]:
    made: dict[str, object] = {
        "source": "hook",
        "agent": event and event.client,
        "session": event and _short(event.session),
        "cwd": event and _short(event.cwd),
        "tool": event and _short(event.tool),
        "decision": decision,
        "code": code,
        "reason": _short(reason),
        "grade": call and call.grade,
    }
    if call:
        made["gradeReason"] = _short(without_contents(call.reason))
        if call.command is not None:
            made["command"] = _short(without_contents(call.command))
        if call.paths:
            made["paths"] = [_short(path) for path in call.paths[:_MAX_PATHS]]
    return made


def without_contents(command: str) -> str:
    """A heredoc or a patch is how a command carries a file. Where its end is not found, all the rest is left out."""
    kept: list[str] = []
    ends: list[str] = []
    for line in command.split("\n"):
        if not ends:
            kept.append(line)
            ends = ["*** End Patch"] if "*** Begin Patch" in line else _delimiters(line)
            kept += [_OMITTED] if ends else []
        elif line.lstrip("\t") == ends[0]:
            kept.append(ends.pop(0))
    return _without_words("\n".join(kept))


def _without_words(command: str) -> str:
    """So is a here-string, and what `echo` or `printf` sends to a file."""
    if "<<<" not in command and not (
        ("echo" in command or "printf" in command) and (">" in command or "tee" in command)
    ):
        return command
    import re

    return re.sub(
        rf"(?P<string><<<)[ \t]*+{_WORD}|\b(?P<printer>echo|printf)(?:[ \t]++{_WORD})++(?P<onward>{_TO_FILE})?",
        lambda found: (
            f"{found['string'] or found['printer']} {_OMITTED}{found['onward'] or ''}"
            if found["string"] or found["onward"]
            else found[0]
        ),
        command,
        flags=re.DOTALL,
    )


def _delimiters(line: str) -> list[str]:
    found = []
    for after in line.replace("<<<", "").split("<<")[1:]:
        word = after.removeprefix("-").lstrip()
        end = next((place for place, character in enumerate(word) if character in " \t;|&<>()"), len(word))
        found.append("".join(character for character in word[:end] if character not in "'\"\\"))
    return found


def _short(text: str) -> str:
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + _OMITTED
