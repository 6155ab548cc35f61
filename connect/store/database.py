"""Opens the SQLite file and brings it up to this version's format."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from connect.core.errors import LedgerBusy, StoreError
from connect.store.home import private
from connect.store.migrations import MIGRATIONS

BUSY_TIMEOUT_SECONDS = 5.0


class Database:
    def __init__(self, path: Path, busy_timeout: float = BUSY_TIMEOUT_SECONDS) -> None:
        self._path = path
        with self._explained():
            # Closing any descriptor of a file drops this process's SQLite locks, so only a new file is opened.
            with suppress(FileExistsError):
                os.close(private(path, os.O_CREAT | os.O_EXCL))
            self._connection = sqlite3.connect(
                path, timeout=busy_timeout, isolation_level=None, check_same_thread=False
            )
            try:
                self._migrate(busy_timeout)
                # In WAL mode this survives any crash of ours; a power cut can lose the last moments.
                self._connection.execute("PRAGMA synchronous = NORMAL")
            except BaseException:
                self._connection.close()
                raise

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN IMMEDIATE")

    def never_wait(self) -> None:
        """For use on an event loop: no waiting for a lock, and checkpoints are left to other connections."""
        self._connection.execute("PRAGMA busy_timeout = 0")
        self._connection.execute("PRAGMA wal_autocheckpoint = 0")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connection:
            self._connection.execute(begin)
            yield self._connection

    def _migrate(self, busy_timeout: float) -> None:
        if self._version() == len(MIGRATIONS):
            return
        self._enter_wal_mode(time.monotonic() + busy_timeout)
        with self.writing() as connection:
            # Asked again under the write lock, since another run may have got there first.
            for migration in MIGRATIONS[self._version() :]:
                for statement in migration:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _enter_wal_mode(self, deadline: float) -> None:
        # SQLite does not apply its busy timeout to this change.
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
            else:
                return

    def _version(self) -> int:
        version: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise StoreError(f"{self._path} was written by a newer Connect. Upgrade this one to use it.")
        return version

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            damaged = type(error) is sqlite3.DatabaseError
            advice = " Move it aside to start a new one." if damaged else ""
            busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            raise (LedgerBusy if busy else StoreError)(
                f"Cannot use the ledger {self._path}: {cause}.{advice}"
            ) from None
