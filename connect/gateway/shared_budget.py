"""Budgets that hold across runs. Checking and holding are one transaction in the ledger that all runs share."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date

from connect.core.budget import Standing, exhausted, is_crowded
from connect.core.errors import LedgerBusy, StoreError
from connect.core.limits import Limit
from connect.core.records import CallRecord, RunRecord
from connect.store.budgets import budget_standings, release_dead_holds
from connect.store.calls import write_calls
from connect.store.database import Database
from connect.store.home import Home

_OPENING_SECONDS = 0.1


class SharedBudget:
    def __init__(self, home: Home, record: RunRecord) -> None:
        self.standings: list[Standing] = []
        """As of the last claim, with this run's own charges since."""
        self._home = home
        self._record = record
        self._database: Database | None = None
        self._settled: list[CallRecord] = []
        """The recorder writes these too, but perhaps not before the next claim has to count them."""

    def claim(self, limits: list[Limit], shared_id: str | None, call: Callable[[], CallRecord] | None) -> bool:
        """Writes the call's hold if there is room. Raises `StoreError`, and never waits for the ledger."""
        run = self._record
        with self._open().writing() as connection:
            write_calls(connection, run.id, run.agent, self._settled)
            standings = budget_standings(connection, limits, run.agent, date.today(), run.id, shared_id)
            if is_crowded(standings) and release_dead_holds(connection, self._home, run.id):
                standings = budget_standings(connection, limits, run.agent, date.today(), run.id, shared_id)
            has_room = not (exhausted(standings) or is_crowded(standings))
            if has_room and call:
                write_calls(connection, run.id, run.agent, [call()])
        self.standings, self._settled = standings, []
        return has_room

    def refresh(self, limits: list[Limit]) -> None:
        """If the ledger is busy, nothing is known until the next claim."""
        self.standings = []
        with suppress(LedgerBusy):
            self.claim(limits, None, None)

    def charge(self, call: CallRecord) -> None:
        self._settled.append(call)
        amount, today = call.amount, date.today()
        self.standings = [
            Standing(each.limit, each.spent + amount.of(each.limit.measure), 0, each.resets_on)
            for each in self.standings
            if each.resets_on and today < each.resets_on
        ]
        # The last claim may have seen an outer run's charge for this same call, so ask before acting on the sum.
        if call.shared_id and any(each.is_nearly_spent for each in self.standings):
            with suppress(StoreError):
                self.refresh([each.limit for each in self.standings])

    def _open(self) -> Database:
        if self._database is None:
            self._home.create()
            self._database = Database(self._home.ledger, _OPENING_SECONDS)
            self._database.never_wait()
        return self._database
