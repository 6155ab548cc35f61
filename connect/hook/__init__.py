"""The PreToolUse hook for Claude Code and Codex, in parts that a custom hook can use.

It starts afresh for every tool call, so its usual path imports next to nothing: not `typing`, `re` or `pathlib`.
"""

from connect.core.decision import Decision
from connect.hook.calls import Call, classify
from connect.hook.events import Event, parse
from connect.hook.exchange import answer
from connect.hook.settings import Settings
from connect.hook.verdicts import decide

__all__ = ["Call", "Decision", "Event", "Settings", "answer", "classify", "decide", "parse"]
