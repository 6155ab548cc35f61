"""The history of runs and their calls."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from connect.core.errors import ConnectError, StoreError
from connect.core.records import CallRecord, RunRecord
from connect.store import liveness
from connect.store.database import BUSY_TIMEOUT_SECONDS, Database
from connect.store.home import Home
from connect.store.rows import Row, call_from, call_row, run_from

_PAGE = 5_000


class Ledger:
    def __init__(self, home: Home, busy_timeout: float = BUSY_TIMEOUT_SECONDS) -> None:
        home.create()
        self._home = home
        self._database = Database(home.ledger, busy_timeout)

    def close(self) -> None:
        self._database.close()

    def save(self, run: Row, calls: Iterable[CallRecord] = ()) -> None:
        """One transaction, so that a run's totals always agree with its calls."""
        rows = [call_row(run[0], call) for call in calls]
        with self._database.writing() as connection:
            connection.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", run)
            if rows:
                connection.executemany(f"INSERT OR REPLACE INTO calls VALUES ({_slots(rows[0])})", rows)

    def runs(self, *, agent: str | None = None, limit: int | None = None) -> list[RunRecord]:
        """Newest first."""
        return self._select("?1 IS NULL OR agent = ?1", (agent,), limit)

    def find(self, reference: str) -> RunRecord:
        """By id, by the start of an id, or `last`."""
        if reference == "last":
            found = self.runs(limit=1)
        else:
            found = self._select("id >= ?1 AND id < ?1 || '~'", (reference,), limit=2)
        if not found:
            raise ConnectError(f"There is no run {reference!r}. `connect runs` lists them.")
        if len(found) > 1:
            raise ConnectError(f"More than one run starts with {reference!r}. Give more of its id.")
        return found[0]

    def calls(self, run: RunRecord) -> Iterator[CallRecord]:
        for start in range(0, run.totals.model_calls, _PAGE):
            with self._database.reading() as connection:
                rows = connection.execute(
                    "SELECT * FROM calls WHERE run_id = ? AND number > ? AND number <= ? ORDER BY number",
                    (run.id, start, min(start + _PAGE, run.totals.model_calls)),
                ).fetchall()
            for call in map(call_from, rows):
                cut_off = call.outcome == "running" and run.status != "running"
                yield replace(call, outcome="interrupted") if cut_off else call

    def _select(self, condition: str, parameters: Row, limit: int | None) -> list[RunRecord]:
        with self._database.reading() as connection:
            rows = connection.execute(
                f"SELECT record FROM runs WHERE {condition} ORDER BY started_at DESC LIMIT ?",
                (*parameters, -1 if limit is None else limit),
            ).fetchall()
        return [self._unless_lost(self._read(record)) for (record,) in rows]

    def _read(self, record: str) -> RunRecord:
        try:
            return run_from(record)
        except (ValueError, LookupError, TypeError, ArithmeticError):
            raise StoreError(
                f"The ledger {self._home.ledger} holds a damaged run. Move it aside to start a new one."
            ) from None

    def _unless_lost(self, run: RunRecord) -> RunRecord:
        if run.status != "running" or liveness.is_alive(self._home, run.id):
            return run
        with self._database.reading() as connection:
            # Read again: it may have ended properly since the first look.
            run = self._read(connection.execute("SELECT record FROM runs WHERE id = ?", (run.id,)).fetchone()[0])
            if run.status != "running":
                return run
            in_flight = connection.execute(
                "SELECT * FROM calls WHERE run_id = ? AND outcome = 'running'", (run.id,)
            ).fetchall()
        for call in map(call_from, in_flight):
            run.totals.add(call.usage, call.cost_usd, estimated=True)
        run.status, run.error_message = "lost", "Connect was killed, or the machine went down"
        return run


def _slots(row: Row) -> str:
    return ", ".join("?" * len(row))
