"""Connect's own faults, written to a file because the agent owns the terminal."""

import time
import traceback
from contextlib import suppress

from connect.core.records import timestamp
from connect.store.home import Home, private

_MAX_LOG_BYTES = 1024 * 1024


def log_fault(home: Home, run_id: str, error: BaseException) -> None:
    # An exception's text can quote a prompt or a key, so only its type and its place are kept.
    frames = "".join(traceback.format_tb(error.__traceback__))
    with suppress(OSError):
        if home.log.exists() and home.log.stat().st_size > _MAX_LOG_BYTES:
            home.log.replace(home.log.with_suffix(".log.1"))
        with open(home.log, "a", encoding="utf-8", opener=private) as file:
            file.write(f"{timestamp(time.time())} run {run_id}: {type(error).__qualname__}\n{frames}")
