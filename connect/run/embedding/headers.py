from functools import lru_cache
from typing import Any

from mitmproxy.http import Headers


class IndexedHeaders(Headers):
    """mitmproxy looks up some thirty headers a call, each by a scan of all, and most of them are absent."""

    def __init__(self, fields: tuple[tuple[bytes, bytes], ...]) -> None:
        self.fields = fields
        self._indexed: object = None
        self._values: dict[bytes, bytes] = {}

    def get(self, key: str | bytes, default: Any = None) -> Any:
        # Every change replaces the tuple of fields.
        if self._indexed is not self.fields:
            self._indexed, self._values = self.fields, {name.lower(): value for name, value in self.fields}
        value = self._values.get(_lowered(key))
        if value is None:
            return default
        has_repeats = len(self._values) < len(self.fields)
        return ", ".join(self.get_all(key)) if has_repeats else value.decode("utf-8", "surrogateescape")

    def __getitem__(self, key: str | bytes) -> Any:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None


@lru_cache(maxsize=256)
def _lowered(name: str | bytes) -> bytes:
    return (name if isinstance(name, bytes) else name.encode("utf-8", "surrogateescape")).lower()
