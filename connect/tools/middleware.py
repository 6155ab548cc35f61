"""Discovery, execution and optimization. Restriction and audit have modules of their own."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from connect.tools.calls import Call, Next, Result, Step, Tool, log, unknown_tool
from connect.tools.threads import as_async, is_async

_MAX_BACKOFF_SECONDS = 30.0
_VISIBLE = Step("discovery", "allow", "visible", "is visible in this context")
_RAN = Step("execution", "allow", "finished", "finished")
_UNCHANGED = Step("optimization", "keep", "unchanged", "had its result passed on as it was")


class Discovery:
    """Shows a context only the tools for which `visible(tool, context)` is true, and refuses the rest."""

    def __init__(self, visible: Callable[[Tool, Any], bool]) -> None:
        if is_async(visible):
            raise TypeError("`visible` cannot be async. Look up what it needs first, and pass that as the context.")
        self._visible = visible

    def offers(self, tool: Tool, context: Any) -> bool:
        try:
            answer = self._visible(tool, context)
            # Whatever it would have said, an awaitable is true.
            return answer is True or (bool(answer) and not inspect.isawaitable(answer))
        except Exception:
            log.exception("`visible` failed, so %s is hidden.", tool.name)
            return False

    async def __call__(self, call: Call, proceed: Next) -> Result:
        if not self.offers(call.tool, call.context):
            call.steps.append(Step("discovery", "deny", "tool_hidden", "is hidden from this context"))
            # The model is not told that the tool exists.
            return unknown_tool(call.tool.name)
        call.steps.append(_VISIBLE)
        return await proceed(call)


class Execution:
    """Gives each attempt `timeout` seconds, and retries an idempotent tool that timed out or raised."""

    def __init__(self, *, timeout: float | None = None, retries: int = 0, backoff: float = 0.5) -> None:
        """`backoff` is the pause before the first retry. It doubles each time."""
        if not ((timeout is None or timeout > 0) and retries >= 0 and backoff >= 0):
            raise ValueError("`timeout` must be above zero or None, and `retries` and `backoff` at least zero.")
        self._timeout = timeout
        self._retries = retries
        self._backoff = backoff

    async def __call__(self, call: Call, proceed: Next) -> Result:
        retries, pause = self._retries if call.tool.idempotent else 0, self._backoff
        while True:
            try:
                async with asyncio.timeout(self._timeout):
                    result = await proceed(call)
            except TimeoutError:
                text = f"{call.tool.name} timed out after {self._timeout:g} s. It may have done part of its work."
                result = Result.error(text, "timeout")
            if result.code not in ("timeout", "exception"):
                call.steps.append(_RAN)
                return result
            reason = "timed out" if result.code == "timeout" else "raised an exception"
            call.steps.append(Step("execution", "retry" if retries else "fail", result.code, reason))
            if not retries:
                return result
            await asyncio.sleep(pause)
            retries, pause = retries - 1, min(pause * 2, _MAX_BACKOFF_SECONDS)


class Optimization:
    """Passes each text of a successful result through `compress(call, text)`. Without one it changes nothing."""

    def __init__(self, compress: Callable[[Call, str], str | Awaitable[str]] | None = None) -> None:
        self._compress = None if compress is None else as_async(compress)

    async def __call__(self, call: Call, proceed: Next) -> Result:
        result = await proceed(call)
        step = _UNCHANGED
        if self._compress and not result.is_error:
            try:
                content = [
                    {**block, "text": _text(await self._compress(call, block["text"]))} if "text" in block else block
                    for block in result.content
                ]
            except Exception:
                # The tool has done its work, and a model that was told otherwise would do it again.
                log.exception("`compress` failed, so the result of %s is unchanged.", call.tool.name)
                step = _UNCHANGED._replace(code="compress_failed")
            else:
                if content != list(result.content):
                    # Some clients show the model structured content in place of the text.
                    before, result = len(result.text), replace(result, content=content, structured_content=None)
                    reason = f"had its result changed from {before} to {len(result.text)} characters"
                    step = Step("optimization", "change", "compressed", reason)
        call.steps.append(step)
        return result


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"`compress` must return text, not {type(value).__name__}.")
    return value
