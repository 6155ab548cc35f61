"""The state of one run: its calls, its budget and its record."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial

from connect.core.budget import Breach, Budget
from connect.core.policy import Policy
from connect.core.pricing import PriceList
from connect.core.records import CallRecord, Outcome, RunRecord
from connect.core.usage import Reading, Usage
from connect.gateway import estimate
from connect.gateway.admission import check_request
from connect.gateway.exchange import Exchange
from connect.gateway.refusals import Refusal

Save = Callable[[RunRecord, dict[int, CallRecord]], None]

_SAVE_DELAY_SECONDS = 0.05
"""Changes are handed to the ledger in batches. A call that ends within one is written only once."""


class Account:
    def __init__(self, policy: Policy, record: RunRecord, save: Save) -> None:
        self.record = record
        self.use_policy(policy)
        self.on_call: Callable[[CallRecord], None] = lambda _: None
        self.on_refusal: Callable[[Refusal], None] = lambda _: None
        self.on_breach: Callable[[Breach], None] = lambda _: None
        self._save = save
        self._closed: Refusal | None = None
        self._finished = False
        self._unsettled: set[Exchange] = set()
        self._unsaved_starts: set[Exchange] = set()
        self._unsaved: dict[int, CallRecord] = {}
        self._save_timer: asyncio.TimerHandle | None = None

    def use_policy(self, policy: Policy) -> None:
        self.policy = policy
        self._prices = PriceList(policy.prices)
        self._budget = Budget(policy, self.record.totals)
        self._tripped: Refusal | None = None

    def admit(self, exchange: Exchange) -> Refusal | None:
        """Checks a request and counts it in one step, so that calls that race cannot pass together."""
        if exchange.route.closed:
            return Refusal("ambiguous_upstream", exchange.route.closed)
        if exchange.endpoint.free:
            return None
        if refusal := self._closed or self._tripped or check_request(self.policy, self._prices, exchange):
            return refusal
        breach = self._budget.exhausted()
        if breach and exchange.endpoint.reader:
            self._trip(breach)
            return self._tripped
        self.begin(exchange)
        return None

    def begin(self, exchange: Exchange) -> None:
        if exchange.endpoint.free or exchange.started_at:
            return
        exchange.started_at, exchange.started_clock = time.time(), time.monotonic()
        if exchange.endpoint.reader is None:
            self.record.unmetered_requests += 1
        else:
            self.record.totals.model_calls += 1
            exchange.number = self.record.totals.model_calls
            self._unsettled.add(exchange)
            self._unsaved_starts.add(exchange)
        self._save_soon()

    def refused(self, refusal: Refusal) -> None:
        self.record.add_refusal(refusal.code, refusal.model, refusal.reason)
        self._save_soon()
        self.on_refusal(refusal)

    def settle(self, exchange: Exchange, outcome: Outcome, *, sent: bool = True) -> None:
        """Charges a call. Only the first of a call's several possible endings counts."""
        if exchange not in self._unsettled:
            return
        self._unsettled.remove(exchange)
        self._unsaved_starts.discard(exchange)
        try:
            call = self._describe(exchange, outcome, sent=sent)
        except Exception:
            self._charge(exchange, _unread_call(exchange, outcome))
            raise
        self._charge(exchange, call)

    def _charge(self, exchange: Exchange, call: CallRecord) -> None:
        self._unsaved[call.number] = exchange.call = call
        self.record.totals.add(call.usage, call.cost_usd, estimated=call.estimated)
        self._save_soon()
        if breach := self._budget.overspent():
            self._trip(breach)
        self.on_call(call)

    def close(self, refusal: Refusal) -> None:
        """Admits nothing more."""
        self._closed = self._closed or refusal

    def finish(self) -> None:
        """Charges the calls that the end of the run cuts off. They cannot be what stopped it."""
        self.close(Refusal("run_ended", "the run has ended"))
        self._finished = True
        for exchange in list(self._unsettled):
            # Even a call that cannot be read is charged, and the run's record must still be written.
            with suppress(Exception):
                try:
                    if exchange.meter:
                        exchange.meter.finish(whole=False)
                finally:
                    self.settle(exchange, "interrupted")

    def save(self) -> None:
        if self._save_timer:
            self._save_timer.cancel()
        # A call in flight is saved with its estimate, so that it is not lost if Connect is killed.
        calls = {exchange.number: self._describe(exchange, "running") for exchange in self._unsaved_starts}
        calls |= self._unsaved
        self._save_timer, self._unsaved, self._unsaved_starts = None, {}, set()
        self._save(self.record, calls)

    def _save_soon(self) -> None:
        if self._save_timer is None and not self._finished:
            self._save_timer = asyncio.get_running_loop().call_later(_SAVE_DELAY_SECONDS, self.save)

    def _trip(self, breach: Breach) -> None:
        if not (self._closed or self._tripped):
            self._tripped = Refusal(breach.limit, str(breach))
            self.record.limit_reached = breach.limit
            self.on_breach(breach)

    def _describe(self, exchange: Exchange, outcome: Outcome, *, sent: bool = True) -> CallRecord:
        requested = exchange.request.model or ""
        elapsed = time.monotonic() - exchange.started_clock
        reading = _reading(exchange, elapsed if outcome == "interrupted" else None, sent=sent)
        usage = sum((extra for _, extra in reading.extras), reading.usage)
        cost, borrowed = self._prices.cost(reading, requested) if usage.total_tokens else (Decimal(0), False)
        return CallRecord(
            number=exchange.number,
            started_at=exchange.started_at,
            upstream=exchange.route.name,
            model=reading.model or requested,
            usage=usage,
            cost_usd=cost,
            estimated=reading.estimated or borrowed,
            outcome=outcome,
            status=exchange.status,
            duration_ms=None if outcome == "running" else round(elapsed * 1000),
        )


def _unread_call(exchange: Exchange, outcome: Outcome) -> CallRecord:
    """What is known of a call without the reader or the prices, should either fail."""
    return CallRecord(
        number=exchange.number,
        started_at=exchange.started_at,
        upstream=exchange.route.name,
        model=exchange.request.model or "",
        usage=Usage(input_tokens=estimate.input_tokens(exchange.request.body)),
        cost_usd=None,
        estimated=True,
        outcome=outcome,
        status=exchange.status,
    )


def _reading(exchange: Exchange, cut_off_after: float | None, *, sent: bool) -> Reading:
    reader = exchange.meter.reader if exchange.meter else None
    rejected = exchange.status is not None and exchange.status >= 300
    if not sent or (rejected and not (reader and reader.usage().total_tokens)):
        return Reading(Usage())
    estimate_input = partial(estimate.input_tokens, exchange.request.body)
    reading = reader.reading(estimate_input) if reader else Reading(Usage(estimate_input()), estimated=True)
    request, api = exchange.request, exchange.endpoint.reader
    if cut_off_after is not None and not (request.streams or reading.usage.output_tokens) and api and api.generates:
        output = estimate.unseen_output_tokens(request.output_cap, cut_off_after)
        return replace(reading, usage=replace(reading.usage, output_tokens=output), estimated=True)
    return reading
