"""The gateway's URLs. Each stands for one upstream, so a key goes only where it was meant to."""

import hmac
import os
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from connect.core.policy import Kind

UNROUTED = ("unrouted.invalid", 80)
"""Where a request is headed until it has been admitted, so that a crash on the way reaches no provider."""


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    kind: Kind
    scheme: str
    host: str
    port: int
    authority: str
    base_path: str
    closed: str | None = None
    """Why nothing may be sent this way."""

    @classmethod
    def to(cls, name: str, kind: Kind, url: str, closed: str | None = None) -> "Route":
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        authority = parts.netloc.rpartition("@")[2]
        return cls(name, kind, parts.scheme, parts.hostname or "", port, authority, parts.path.rstrip("/"), closed)

    def below_base(self, path: str) -> str:
        """A base URL's path can hold a secret, so this is the form in which a path is shown or kept."""
        return path.removeprefix(self.base_path) or "/"


class Routes:
    def __init__(self, port: int) -> None:
        self._port = port
        self._token = os.urandom(16).hex()
        self._routes: dict[str, Route] = {}

    def add(self, name: str, kind: Kind, url: str, closed: str | None = None) -> str:
        """Returns the URL that stands for `url`. It ends as `url` does, since clients look at that."""
        key = str(len(self._routes))
        self._routes[key] = Route.to(name, kind, url, closed)
        parts = urlsplit(url)
        user, at, _ = parts.netloc.rpartition("@")
        path = f"/{self._token}/{key}{quote(parts.path, safe="%/:@!$&'()*+,;=")}"
        return parts._replace(scheme="http", netloc=f"{user}{at}127.0.0.1:{self._port}", path=path).geturl()

    def resolve(self, path: str) -> tuple[Route, str] | None:
        """The route and the upstream's own path."""
        bare, mark, query = path.partition("?")
        token, _, rest = bare[1:].partition("/")
        key, _, rest = rest.partition("/")
        if key in self._routes and token.isascii() and hmac.compare_digest(token, self._token):
            return self._routes[key], f"/{rest}{mark}{query}"
        return None

    def url_for(self, route: Route, path: str) -> str:
        key = next(key for key, known in self._routes.items() if known is route)
        return f"http://127.0.0.1:{self._port}/{self._token}/{key}{path}"
