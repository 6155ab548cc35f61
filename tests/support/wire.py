"""The forms that one body can take on the wire, and what the meter makes of them."""

import gzip
import zlib
from itertools import pairwise

import brotli

from connect.gateway.compression import zstd
from connect.gateway.endpoints import classify
from connect.gateway.reply import ReplyMeter

ESTIMATED_INPUT = 77
ENCODERS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": zstd.compress,
}


def pieces(body, size):
    return [body[start : start + size] for start in range(0, len(body), size)]


def cut(body, places):
    edges = sorted({0, len(body), *(place % (len(body) + 1) for place in places)})
    return [body[start:end] for start, end in pairwise(edges)]


def meter(path, parts, encoding="", *, kind="openai", hide_usage=False, whole=True):
    """Returns the reading of a reply, and the bytes that the agent is sent."""
    reply = ReplyMeter(classify("POST", path, kind).reader(), encoding, hide_usage=hide_usage)
    delivered = b"".join(map(reply.feed, parts)) + reply.finish(whole=whole)
    return reply.reader.reading(lambda: ESTIMATED_INPUT), delivered


def all_usage(reading):
    return sum((usage for _, usage in reading.extras), reading.usage)
