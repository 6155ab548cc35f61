"""Routes that are added from inside a live run, by leaving a file in its private folder.

Each has a secret of its own, which opens that one upstream, and its URL hides the upstream's path. So one that has
to go on a command line gives away neither the run's token nor a key that is kept in a base URL.
"""

import json
import os
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from connect.core.policy import Kind

_SECRET = "[0-9a-f]{32}"
_TELLING_END = r"(/backend-api/codex|/v1)?$"
"""Clients look at how a base URL ends."""


class LateRoute(NamedTuple):
    name: str
    kind: Kind
    url: str

    @property
    def hidden_path(self) -> str:
        return re.sub(_TELLING_END, "", self._path, count=1)

    @property
    def _path(self) -> str:
        return quote(urlsplit(self.url).path.rstrip("/"), safe="%/:@!$&'()*+,;=")

    def url_at(self, port: int, secret: str, label: str) -> str:
        """The gateway ignores `label`. It is there for Codex, which knows Azure by a host name in the URL."""
        parts = urlsplit(self.url)
        user, at, _ = parts.netloc.rpartition("@")
        path = f"/{secret}/{quote(label, safe='')}{self._path.removeprefix(self.hidden_path)}"
        return parts._replace(
            scheme="ws" if parts.scheme.startswith("ws") else "http", netloc=f"{user}{at}127.0.0.1:{port}", path=path
        ).geturl()


def file_name(secret: str) -> str:
    return f"route-{secret}.json"


def read_late_route(folder: str, secret: str) -> LateRoute | None:
    try:
        return _read(os.path.join(folder, file_name(secret))) if re.fullmatch(_SECRET, secret) else None
    except (OSError, ValueError, TypeError):
        return None


@lru_cache(maxsize=1024)
def _read(path: str) -> LateRoute:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_uid not in (os.getuid(), 0):
            raise PermissionError(path)
        return LateRoute(*json.load(file))
