"""Bytes to lines. A line is a message, and keeps its own ending so that it can be passed on as it came."""

from typing import NamedTuple

MAX_LINE_BYTES = 64 * 1024 * 1024
_EDGE_BYTES = 512


class Oversized(NamedTuple):
    """A line over the limit. It is reported with its start as soon as it is over, and with its end when that comes."""

    head: bytes
    tail: bytes | None = None

    @classmethod
    def of(cls, line: bytes) -> "Oversized":
        """For a line that is too much for the parser in another way."""
        return cls(line[:_EDGE_BYTES], line[-_EDGE_BYTES:])


class Lines:
    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._limit = limit
        self._pieces: list[bytes] = []
        self._size = 0
        self._head: bytes | None = None
        """Of the oversized line that is being skipped."""

    def feed(self, data: bytes) -> list[bytes | Oversized]:
        if not self._size and len(data) <= self._limit and data.find(b"\n") == len(data) - 1 >= 0:
            return [data]
        found: list[bytes | Oversized] = []
        start = 0
        while start < len(data):
            end = data.find(b"\n", start) + 1 or len(data)
            self._pieces.append(data[start:end])
            self._size += end - start
            start = end
            if self._size > self._limit:
                if self._head is None:
                    self._head = b"".join(self._pieces[:_EDGE_BYTES])[:_EDGE_BYTES]
                    found.append(Oversized(self._head))
                self._pieces = [b"".join(piece[-_EDGE_BYTES:] for piece in self._pieces[-_EDGE_BYTES:])[-_EDGE_BYTES:]]
            if data[end - 1] == ord("\n"):
                found += self.finish()
        return found

    def finish(self) -> list[bytes | Oversized]:
        """What is left at the end of input, which a server would read as a line too."""
        line, head = b"".join(self._pieces), self._head
        self._pieces, self._size, self._head = [], 0, None
        if head is not None:
            return [Oversized(head, line)]
        return [line] if line else []
