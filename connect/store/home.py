"""The one directory that Connect writes to, private to the user."""

import os
from dataclasses import dataclass
from pathlib import Path

from connect.core.errors import StoreError
from connect.store.audit import AUDIT_VARIABLE, AuditLog

HOME_VARIABLE = "CONNECT_HOME"


@dataclass(frozen=True, slots=True)
class Home:
    path: Path

    @classmethod
    def locate(cls, override: str | None = None) -> "Home":
        if chosen := override or os.environ.get(HOME_VARIABLE):
            return cls(Path(os.path.expanduser(chosen)).absolute())
        import platformdirs

        return cls(platformdirs.user_config_path("connect", appauthor=False))

    @property
    def ledger(self) -> Path:
        return self.path / "ledger.sqlite3"

    @property
    def log(self) -> Path:
        return self.path / "connect.log"

    @property
    def live(self) -> Path:
        """What exists only while a run does."""
        return self.path / "live"

    @property
    def audit_log(self) -> str:
        named = os.environ.get(AUDIT_VARIABLE)
        return os.path.abspath(os.path.expanduser(named)) if named else str(self.path / "audit.jsonl")

    def prepare_audit_log(self) -> str:
        """Found out now, and not by refusing every call."""
        if not os.environ.get(AUDIT_VARIABLE):
            self.create()
        try:
            AuditLog(self.audit_log).open()
        except OSError as error:
            raise StoreError(f"Cannot write to the audit log {self.audit_log}: {error.strerror}.") from None
        return self.audit_log

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # An empty folder was made for us. One that holds other things keeps its mode, and our files
            # inside it are private by their own.
            if not any(self.path.iterdir()) and self.path.stat().st_uid == os.geteuid():
                self.path.chmod(0o700)
            self.live.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StoreError(
                f"Cannot use {self.path} as Connect's home: {error.strerror}. "
                f"Name another folder with --home or {HOME_VARIABLE}."
            ) from None


def private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`: a new file is readable by its owner alone."""
    return os.open(path, flags, 0o600)
