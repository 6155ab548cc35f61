"""Calls that have been neither admitted nor refused yet, in the order in which they came."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from connect.gateway.exchange import Exchange
from connect.gateway.refusals import INTERNAL_ERROR, Refusal

MAX_WAIT_SECONDS = 290.0
"""Claude Code abandons a request after about 300 s."""
MAX_WAITING = 10_000

CLIENT_LEFT = Refusal("client_left", "its client left while it was held")
# Told to wait 120 s, Claude Code gives up at once.
_HELD_TOO_LONG = Refusal("held", "it has been held for almost five minutes. Send it again", status=503, retry_after=2)
_TOO_MANY = Refusal("held", "too many calls are being held. Send it again", status=503, retry_after=2)


class Wait(Enum):
    """Why a call has to wait, as the seconds after which to look again even if nothing happens in this run."""

    FOR_THE_LEDGER = 0.002
    FOR_OTHER_RUNS = 0.05
    FOR_THIS_RUN = 1.0


Verdict = Refusal | None


@dataclass(slots=True, eq=False)
class _Waiter:
    exchange: Exchange
    is_wanted: Callable[[], bool]
    verdict: asyncio.Future[Verdict]
    deadline: float


class WaitingRoom:
    def __init__(
        self,
        judge: Callable[[Exchange], Verdict | Wait],
        recheck: Callable[[Exchange], Verdict],
        on_fault: Callable[[Exception], None],
    ) -> None:
        """`recheck` is asked only about a call that has waited, since the policy may have changed meanwhile."""
        self._judge = judge
        self._recheck = recheck
        self._on_fault = on_fault
        self._waiters: deque[_Waiter] = deque()
        self._timer: asyncio.TimerHandle | None = None

    def __len__(self) -> int:
        return sum(waiter.is_wanted() for waiter in self._waiters)

    @property
    def queued(self) -> int:
        return len(self._waiters)

    def enter(self, exchange: Exchange, is_wanted: Callable[[], bool]) -> Verdict | asyncio.Future[Verdict]:
        verdict = Wait.FOR_THIS_RUN if self._waiters else self._judge(exchange)
        if not isinstance(verdict, Wait):
            return verdict
        if len(self._waiters) >= MAX_WAITING:
            return _TOO_MANY
        loop = asyncio.get_running_loop()
        self._waiters.append(_Waiter(exchange, is_wanted, loop.create_future(), loop.time() + MAX_WAIT_SECONDS))
        self.look_again(verdict.value)
        return self._waiters[-1].verdict

    def look_again(self, seconds: float = 0) -> None:
        if not self._waiters:
            return
        loop = asyncio.get_running_loop()
        when = loop.time() + seconds
        if self._timer is None or when < self._timer.when():
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_at(when, self._go_through)

    def _go_through(self) -> None:
        self._timer = None
        now = asyncio.get_running_loop().time()
        while self._waiters:
            first = self._waiters[0]
            if first.verdict.done():
                self._waiters.popleft()
                continue
            verdict = self._verdict_for(first)
            if verdict is Wait.FOR_OTHER_RUNS and self._let_inner_call_pass():
                continue
            if isinstance(verdict, Wait):
                if now < first.deadline:
                    self.look_again(verdict.value)
                    return
                verdict = _HELD_TOO_LONG
            self._waiters.popleft().verdict.set_result(verdict)

    def _let_inner_call_pass(self) -> bool:
        """The first call may be waiting on what an inner run holds for a call that is queued behind it.

        The one with the lowest id waits on none of the others. Returns whether it has left the queue.
        """
        nested = (waiter for waiter in self._waiters if waiter.exchange.shared_id and not waiter.verdict.done())
        oldest = min(nested, key=lambda waiter: waiter.exchange.shared_id or "", default=self._waiters[0])
        if oldest is self._waiters[0] or isinstance(verdict := self._verdict_for(oldest), Wait):
            return False
        self._waiters.remove(oldest)
        oldest.verdict.set_result(verdict)
        return True

    def _verdict_for(self, waiter: _Waiter) -> Verdict | Wait:
        try:
            if not waiter.is_wanted():
                return CLIENT_LEFT
            return self._recheck(waiter.exchange) or self._judge(waiter.exchange)
        except Exception as error:
            self._on_fault(error)
            return INTERNAL_ERROR
