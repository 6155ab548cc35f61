"""Decides, for each call of a run, whether it goes, waits or is refused."""

import asyncio
import math
import time
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Literal

from connect.core.budget import Standing, exhausted, is_crowded, overspent, standings
from connect.core.errors import ConnectError, LedgerBusy, StoreError
from connect.core.limits import Breach, Limit
from connect.core.policy import Policy
from connect.core.record_text import resume_command
from connect.core.records import CallRecord, Event, timestamp
from connect.gateway import catalog
from connect.gateway.account import Account
from connect.gateway.admission import check_request
from connect.gateway.exchange import Exchange
from connect.gateway.holds import Holds, Largest
from connect.gateway.refusals import Refusal
from connect.gateway.repeats import Repeats
from connect.gateway.shared_budget import SharedBudget
from connect.gateway.tool_calls import ToolCalls
from connect.gateway.waiting_room import Verdict, Wait, WaitingRoom
from connect.store.home import Home

MAX_BUSY_SECONDS = 5.0


class Turnstile:
    def __init__(self, account: Account, home: Home, on_fault: Callable[[Exception], None]) -> None:
        self.on_stop: Callable[[Refusal], None] = lambda _: None
        self.on_event: Callable[[Event], None] = lambda _: None
        self._account = account
        self._shared = SharedBudget(home, account.record)
        self._room = WaitingRoom(self._judge, self._check, on_fault)
        self._repeats = Repeats()
        self._closed: Refusal | None = None
        self._loop_found: Breach | None = None
        self._resets_on: date | None = None
        self._warned: set[object] = set()
        self._busy_since = self._last_busy = -math.inf
        self._largest: Largest = {}
        account.on_settled = self._settled
        self.use_policy(account.policy)

    def use_policy(self, policy: Policy) -> None:
        self._account.use_policy(policy)
        self._limits, self._periodic = policy.as_limits(), policy.periodic_limits
        self._holds = Holds(self._account.charges, self._largest)
        # Without a limit of its own to keep, a call needs a hold only if it lasts long enough for other runs to see.
        self._account.expected_use = self._holds.of
        self._must_hold = bool(policy.measures - {"max_model_calls"})
        self._blocked: Refusal | None = None
        if policy.price_catalog:
            catalog.load_in_background()
        self._room.look_again()

    def admit(self, exchange: Exchange, is_wanted: Callable[[], bool]) -> Verdict | asyncio.Future[Verdict]:
        """A call that may go has been counted by then, so that calls that race cannot pass together."""
        if exchange.route.closed:
            return Refusal("ambiguous_upstream", exchange.route.closed)
        if exchange.endpoint.free:
            return None
        return self._closed or self._check(exchange) or self._room.enter(exchange, is_wanted)

    @property
    def waiting(self) -> int:
        return len(self._room)

    @property
    def queued(self) -> int:
        """Calls whose client has left too."""
        return self._room.queued

    def close(self, refusal: Refusal) -> None:
        """Admits nothing more."""
        self._closed = self._closed or refusal
        self._account.record.paused = False
        self._room.look_again()

    def stop(self, reason: Refusal) -> None:
        self.close(reason)
        self.on_stop(reason)

    def pause(self, why: str, breach: Breach | None = None) -> None:
        """A pause for a budget ends when that resets. Any other lasts until `resume`."""
        if breach is None or not self._account.record.paused:
            self._resets_on = breach.resets_on if breach else None
        if not (self._closed or self._account.record.paused):
            self._account.record.paused = True
            self.announce("pause", why, breach.limit.name if breach else None)

    def resume(self) -> None:
        """Raises `ConnectError`, and stays paused, if that would only pause it again."""
        self._loop_found, self._repeats = None, Repeats()
        if self._closed:
            raise ConnectError(f"It cannot go on: {self._closed.reason}.")
        if self._periodic:
            self._shared.refresh(self._periodic)
        breach = exhausted(self._standings())
        if breach and self._account.record.paused and self._account.policy.on_limit == "pause":
            self._account.record.limit_reached, self._resets_on = breach.limit.name, breach.resets_on
            raise ConnectError(f"It stays paused: {breach}. Raise that limit: {resume_command(self._account.record)}")
        if not breach:
            self._account.record.limit_reached = self._blocked = None
        if self._account.record.paused:
            self._go_on("model calls are going through again")
        self._room.look_again()

    def _go_on(self, why: str) -> None:
        self._account.record.paused, self._account.record.limit_reached = False, None
        self.announce("resume", why)

    def warn(self, standing: Standing) -> None:
        limit = standing.limit
        if (limit, standing.resets_on) not in self._warned:
            self._warned.add((limit, standing.resets_on))
            self.announce(
                "warning", f"80% of {limit} has been reached ({limit.format(standing.spent)} used)", limit.name
            )

    def announce(
        self, kind: Literal["warning", "pause", "resume", "stop"], message: str, limit: str | None = None
    ) -> None:
        event = Event(kind, timestamp(time.time()), message, limit)
        self._account.record.add_event(event)
        self._account.save()
        self.on_event(event)

    def _check(self, exchange: Exchange) -> Verdict:
        return check_request(self._account.policy, self._account.charges, exchange)

    def _judge(self, exchange: Exchange) -> Verdict | Wait:
        account = self._account
        if refusal := self._closed or self._blocked:
            return refusal
        if account.record.paused and self._resets_on and date.today() >= self._resets_on:
            self._go_on("its budget has reset")
        if account.record.paused:
            return Wait.FOR_THIS_RUN
        if exchange.endpoint.reader:
            own = standings(self._limits, account.record.totals.amount, account.held)
            if breach := self._loop_found or exhausted(own):
                return self._reach(breach)
            if is_crowded(own):
                return Wait.FOR_THIS_RUN
            exchange.hold = self._holds.of(exchange, priced=account.charges.limited) if self._must_hold else None
            exchange.tools = ToolCalls() if account.policy.max_repeats else None
        if self._periodic and (verdict := self._claim(exchange)):
            return verdict
        account.begin(exchange)
        return None

    def _claim(self, exchange: Exchange) -> Verdict | Wait:
        exchange.started_at = time.time()
        call = partial(self._account.running_call, exchange) if exchange.endpoint.reader else None
        try:
            has_room = self._shared.claim(self._periodic, exchange.shared_id, call)
        except StoreError as error:
            if isinstance(error, LedgerBusy) and self._seconds_busy() < MAX_BUSY_SECONDS:
                return Wait.FOR_THE_LEDGER
            return Refusal("ledger_unavailable", f"its budget cannot be checked. {error}".rstrip("."))
        self._last_busy = -math.inf
        if has_room:
            return None
        breach = exhausted(self._shared.standings)
        return self._reach(breach) if breach else Wait.FOR_OTHER_RUNS

    def _seconds_busy(self) -> float:
        """A lock that was met long ago says nothing of this one."""
        now = time.monotonic()
        if now - self._last_busy > MAX_BUSY_SECONDS:
            self._busy_since = now
        self._last_busy = now
        return now - self._busy_since

    def _settled(self, exchange: Exchange, call: CallRecord) -> None:
        if exchange.hold:
            self._holds.learn(exchange, call.usage)
        if self._periodic:
            self._shared.charge(call)
        standing = self._standings()
        for each in standing:
            if each.is_nearly_spent and not self._closed:
                self.warn(each)
        allowed = self._account.policy.max_repeats
        if allowed and call.outcome == "completed" and (loop := self._repeats.note(exchange, allowed)):
            self._loop_found = Breach(Limit("max_repeats", allowed), loop)
        if breach := overspent(standing) or self._loop_found:
            self._reach(breach)
        self._room.look_again()

    def _standings(self) -> list[Standing]:
        own = standings(self._limits, self._account.record.totals.amount, self._account.held)
        return own + self._shared.standings if self._periodic else own

    def _reach(self, breach: Breach) -> Refusal | Wait:
        refusal = Refusal(breach.limit.name, str(breach))
        if earlier := self._closed or self._blocked:
            return earlier
        self._account.record.limit_reached = refusal.code
        match self._account.policy.on_limit:
            case "pause":
                self.pause(refusal.reason, breach)
                return Wait.FOR_THIS_RUN
            case "stop":
                self.stop(refusal)
            case "block" if breach.resets_on is None:
                # A budget is asked again for each call, since it resets.
                self._blocked = refusal
        return refusal
