import os
import time
from contextlib import closing
from decimal import Decimal
from itertools import count

import pexpect
import pytest

from connect.core.records import CallRecord, RunRecord
from connect.core.usage import Usage
from connect.store.home import Home
from connect.store.ledger import Ledger
from connect.store.rows import run_row
from tests.support.command import CONNECT


@pytest.fixture
def past_run(home, connect):
    """Writes a run to the real ledger, with a call of 1,000 tokens in and 100 out at each of `ages`, in seconds."""
    numbers, now = count(1), time.time()

    def write(agent="nightly", ages=(0,), run=None, **changes):
        call = {"upstream": "openai", "model": "gpt-4o", "usage": Usage(1000, 100, 250), "cost_usd": Decimal("0.5")}
        call |= {"estimated": False, "outcome": "completed", **changes}
        calls = [CallRecord(number, now - age, **call) for number, age in enumerate(ages, 1)]
        ending = {"status": "succeeded", "duration_ms": int((max(ages) - min(ages)) * 1000), **(run or {})}
        record = RunRecord(id=f"{next(numbers):012x}", agent=agent, started_at=now - max(ages), **ending)
        with closing(Ledger(Home(home))) as ledger:
            ledger.save(run_row(record), calls)
        return record.id

    # The command shares this process's idea of a day.
    if "TZ" in os.environ:
        connect.environment["TZ"] = os.environ["TZ"]
    return write


@pytest.fixture
def on_terminal(connect):
    started = []

    def start(*arguments, **variables):
        environment = {**connect.environment, "TERM": "xterm", **variables}
        started.append(pexpect.spawn(CONNECT, list(arguments), env=environment, encoding="utf-8", dimensions=(24, 80)))
        return started[-1]

    yield start
    for terminal in started:
        terminal.close(force=True)
