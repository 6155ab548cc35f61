"""One record of every call, and a sink that puts it in the log that all gates share."""

import asyncio
import hashlib
import inspect
import json
import os
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from connect.core.tools import ALLOWED, Grade
from connect.store.audit import AuditLog
from connect.store.home import Home
from connect.tools.calls import Call, Next, Result, Step, log

_NO_OBJECTION = Step("runtime", *ALLOWED)
_CANCELLED = Step("runtime", "cancel", "cancelled", "was cancelled before it finished")
_MAX_NAME_CHARACTERS = 200
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


@dataclass(frozen=True, slots=True)
class AuditRecord:
    tool: str
    grade: Grade
    arguments: Mapping[str, Any]
    context: Any
    steps: tuple[Step, ...]
    started_at: float
    """In seconds since the epoch."""
    duration_ms: float
    result: Result | None
    """`None` if the call was cancelled."""

    @property
    def outcome(self) -> Step:
        """The step that settled whether the call ran."""
        for step in self.steps:
            if step.decision in ("deny", "cancel") or step.code == "middleware_error":
                return step
        return next((step for step in self.steps if step.code == "approved"), _NO_OBJECTION)


class Audit:
    """Gives `sink` a record when each call ends. After the sink fails, calls are refused until it takes one again."""

    def __init__(self, sink: Callable[[AuditRecord], Awaitable[object] | object]) -> None:
        self._sink = sink
        self._failing = False

    async def __call__(self, call: Call, proceed: Next) -> Result:
        arguments, started_at, start = dict(call.arguments), time.time(), time.perf_counter()
        result = None
        try:
            if self._failing:
                result = call.refuse("audit", "audit_unavailable", "cannot run, as the last call could not be audited")
            else:
                result = await proceed(call)
            return result
        finally:
            steps = tuple(call.steps) if result else (*call.steps, _CANCELLED)
            duration_ms = (time.perf_counter() - start) * 1000
            await self._write(
                AuditRecord(call.tool.name, call.grade, arguments, call.context, steps, started_at, duration_ms, result)
            )

    async def _write(self, record: AuditRecord) -> None:
        try:
            written = self._sink(record)
            if written is not None and inspect.isawaitable(written):
                # A caller that gives up must not take the record with it.
                await asyncio.shield(written)
        except Exception:
            log.exception("The audit sink failed. Calls are refused until it works again.")
            self._failing = True
        else:
            self._failing = False


def audit_log(
    path: str | os.PathLike[str] | None = None, *, agent: str = "python", arguments: bool = False
) -> Callable[[AuditRecord], None]:
    """A sink for the log that `connect audit` reads. It keeps no results, and arguments only if asked."""
    file = AuditLog(Home.locate().prepare_audit_log() if path is None else os.path.abspath(path))
    # A log that cannot be written is found out now, and not after a call has run.
    file.open()
    context = {"source": "runtime", "agent": agent, "session": os.urandom(6).hex()}
    writing = threading.Lock()

    def write(record: AuditRecord) -> None:
        outcome, plain = record.outcome, _plain(record.arguments)
        entry = {
            **context,
            "tool": record.tool[:_MAX_NAME_CHARACTERS],
            "decision": outcome.decision,
            "code": outcome.code,
            "reason": outcome.reason,
            "grade": record.grade,
            "digest": hashlib.sha256(_canonical([record.tool, plain]).encode()).hexdigest(),
            "steps": [{"phase": step.phase, "decision": step.decision, "code": step.code} for step in record.steps],
            "durationMs": round(record.duration_ms, 3),
            "failed": record.result is None or record.result.is_error,
        }
        with writing:
            file.write({**entry, "arguments": plain} if arguments else entry)

    return write


def _plain(arguments: Mapping[str, Any]) -> object:
    """Never raises, or a model's odd arguments would count as a broken log."""
    try:
        return to_jsonable_python(arguments, fallback=repr, inf_nan_mode="strings")
    except ValueError:
        return "(not JSON)"
