"""Calls addons' hooks as mitmproxy does, but without a trip through the event loop unless one has to wait."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from mitmproxy.proxy.commands import StartHook

_Function = Callable[[Any], Awaitable[None] | None]


class Hooks:
    def __init__(self, addons: Sequence[object], on_fault: Callable[[BaseException], None]) -> None:
        self.on_fault = on_fault
        self._addons = addons
        self._functions: dict[str, list[_Function]] = {}
        self._begun: dict[StartHook, Awaitable[None]] = {}

    def try_now(self, hook: StartHook) -> bool:
        """Returns whether every addon is done with the hook. If not, `complete` does the rest."""
        functions = self._functions.get(hook.name)
        if functions is None:
            found = (getattr(addon, hook.name, None) for addon in self._addons)
            functions = self._functions[hook.name] = [function for function in found if function]
        if (
            functions
            and (rest := self._call(iter(functions), hook.flow if hasattr(hook, "flow") else hook.args()[0]))
            is not None
        ):
            self._begun[hook] = rest
            return False
        return True

    async def complete(self, hook: StartHook) -> None:
        if hook in self._begun or not self.try_now(hook):
            await self._begun.pop(hook)

    def _call(self, functions: Iterator[_Function], subject: object) -> Awaitable[None] | None:
        for function in functions:
            try:
                if (waiting := function(subject)) is not None:
                    return self._call_after(waiting, functions, subject)
            except Exception as error:
                self.on_fault(error)
        return None

    async def _call_after(self, waiting: Awaitable[None], functions: Iterator[_Function], subject: object) -> None:
        try:
            await waiting
        except Exception as error:
            self.on_fault(error)
        if (rest := self._call(functions, subject)) is not None:
            await rest
