"""Server-sent events, from bytes that may be split anywhere. Bytes throughout: text would split at U+2028."""

import re
from collections.abc import Iterator

_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r")
_EVENT_END = re.compile(b"|".join(_BLANK_LINES))


class EventBuffer:
    """Holds back the event that is not complete yet."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def __len__(self) -> int:
        return len(self._partial)

    def push(self, data: bytes) -> bytes:
        """Returns the events that `data` completes, as they were sent."""
        if not self._partial and data.endswith(_BLANK_LINES):
            return data
        # Only the new bytes are searched, so a large event in small pieces stays linear.
        start = max(0, len(self._partial) - 2)
        self._partial += data
        ends = (at + len(blank) for blank in _BLANK_LINES if (at := self._partial.rfind(blank, start)) >= 0)
        return self.take(max(ends, default=0))

    def take(self, size: int) -> bytes:
        taken = bytes(self._partial[:size])
        del self._partial[:size]
        return taken


def split_events(block: bytes) -> Iterator[bytes]:
    """The events of a block, which join to give it back."""
    start = 0
    for blank in _EVENT_END.finditer(block):
        yield block[start : blank.end()]
        start = blank.end()
    if start < len(block):
        yield block[start:]


def event_data(event: bytes) -> bytes:
    return b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")).strip()
