"""Enters a run in the ledger before its command starts, and checks that it has any budget left."""

from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date

from connect.core.budget import exhausted
from connect.core.errors import StoreError
from connect.core.policy import Policy
from connect.core.records import Event, RunRecord, timestamp
from connect.run.plan import FAULT_EXIT_STATUS, LIMIT_EXIT_STATUS, RunOptions
from connect.store import liveness
from connect.store.control_socket import listen_for_control
from connect.store.database import BUSY_TIMEOUT_SECONDS
from connect.store.ledger import Ledger
from connect.store.rows import run_row

_FIRST_WRITE_SECONDS = 0.1
"""How long a busy ledger may delay an agent that has no budget. The recorder then writes the row later."""


@dataclass(slots=True)
class Registration:
    lock: int | None = None
    control: int | None = None

    @property
    def descriptors(self) -> list[int]:
        return [descriptor for descriptor in (self.lock, self.control) if descriptor is not None]


def register(options: RunOptions, policy: Policy, record: RunRecord) -> Registration:
    """If the run may not start, its record has ended by the time that this returns.

    A home that fails does not stop a run that can keep its limits without it, and is reported at the end.
    """
    home, registration, limits = options.home, Registration(), policy.periodic_limits
    try:
        home.create()
        registration.lock = liveness.hold(home, record.id)
        with suppress(*([] if policy.on_limit == "pause" else [StoreError])):
            registration.control = listen_for_control(home, record.id).detach()
        with closing(Ledger(home, BUSY_TIMEOUT_SECONDS if limits else _FIRST_WRITE_SECONDS)) as ledger:
            if limits and (breach := exhausted(ledger.budget_standings(limits, record.agent, date.today()))):
                record.status, record.limit_reached = "canceled", breach.limit.name
                _end(record, LIMIT_EXIT_STATUS, breach.limit.name, str(breach))
            ledger.save(run_row(record))
    except StoreError as error:
        if record.status == "running" and (limits or (policy.on_limit == "pause" and registration.control is None)):
            record.status = "failed"
            needs = "its budget cannot be checked" if limits else "it could never be resumed"
            _end(record, FAULT_EXIT_STATUS, "ledger_unavailable", f"{needs}. {error}".rstrip("."))
    return registration


def _end(record: RunRecord, exit_code: int, error_code: str, message: str) -> None:
    record.exit_code, record.error_code, record.error_message, record.duration_ms = exit_code, error_code, message, 0
    record.add_event(Event("stop", timestamp(record.started_at), message, error_code))
