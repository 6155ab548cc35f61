"""Keeps a bounded copy of a body, which mitmproxy forgets if it is streamed."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from connect.gateway.compression import Undecodable, decoder_for

MAX_BODY_BYTES = 16 * 1024 * 1024
CUT_SHORT = f"Only the first {MAX_BODY_BYTES >> 20} MiB of a body were kept."


class Tee:
    """A stream callback that keeps what the one before it passes on."""

    def __init__(self, before: Callable[[bytes], bytes | Iterable[bytes]] | bool) -> None:
        self.kept = bytearray()
        self.cut_short = False
        self._before = before

    def __call__(self, data: bytes) -> list[bytes]:
        passed = self._before(data) if callable(self._before) else data
        # An empty chunk would end a chunked reply.
        pieces = list(filter(None, [passed] if isinstance(passed, bytes) else passed))
        for piece in pieces:
            room = MAX_BODY_BYTES - len(self.kept)
            self.kept += piece[:room]
            self.cut_short |= len(piece) > room
        return pieces


def decoded(body: bytes, content_encoding: str) -> bytes | None:
    """As much as can be decoded, stopping soon after the bound. `None` if that is nothing."""
    decode = decoder_for(content_encoding)
    if decode is None or not body:
        return body
    plain = bytearray()
    with suppress(Undecodable):
        for piece in decode(body):
            plain += piece
            if len(plain) > MAX_BODY_BYTES:
                break
    return bytes(plain) or None
