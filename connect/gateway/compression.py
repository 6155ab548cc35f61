"""Undoes a Content-Encoding piece by piece, so that a small input never becomes one huge output."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PIECE_BYTES = 256 * 1024
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32

Decoder = Callable[[bytes], Iterator[bytes]]


class Undecodable(ValueError):
    pass


def decoder_for(content_encoding: str) -> Decoder | None:
    """`None` for a body that is not encoded. The decoder raises `Undecodable`."""
    names = _names(content_encoding)
    if not names:
        return None

    def decode(data: bytes, remaining: list[Decoder]) -> Iterator[bytes]:
        try:
            for piece in remaining[-1](data):
                if piece:
                    yield from decode(piece, remaining[:-1]) if len(remaining) > 1 else (piece,)
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise Undecodable("the body is not compressed as its Content-Encoding says") from error

    steps = [_DECODERS.get(name, _Unknown)() for name in names]
    return lambda data: decode(data, steps)


def is_known(content_encoding: str) -> bool:
    return all(name in _DECODERS for name in _names(content_encoding))


def _names(content_encoding: str) -> list[str]:
    return [name for name in content_encoding.lower().replace(",", " ").split() if name != "identity"]


class _Zlib:
    def __init__(self) -> None:
        self._stream: Any = None

    def __call__(self, data: bytes) -> Iterator[bytes]:
        piece = b""
        while data or len(piece) == _PIECE_BYTES:
            if self._stream is None or (self._stream.eof and data):
                # Some servers send `deflate` without its zlib header.
                has_header = data[0] == 0x1F or data[0] & 0x8F == 0x08
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB if has_header else -zlib.MAX_WBITS)
            piece = self._stream.decompress(data, _PIECE_BYTES)
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            yield piece


class _Brotli:
    def __init__(self) -> None:
        self._stream = brotli.Decompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while piece := self._stream.process(data, output_buffer_limit=_PIECE_BYTES):
            yield piece
            data = b""


class _Zstd:
    def __init__(self) -> None:
        self._stream = zstd.ZstdDecompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while data or not self._stream.needs_input:
            yield self._stream.decompress(data, _PIECE_BYTES)
            data = b""
            if self._stream.eof:
                data, self._stream = self._stream.unused_data, zstd.ZstdDecompressor()


class _Unknown:
    def __call__(self, data: bytes) -> Iterator[bytes]:
        raise Undecodable("its Content-Encoding is not gzip, deflate, br or zstd")


_DECODERS: dict[str, Callable[[], Decoder]] = {
    "gzip": _Zlib,
    "x-gzip": _Zlib,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}
