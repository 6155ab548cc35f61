"""Which requests are model calls, which are free, and which cost money that Connect cannot count."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

from connect.core.policy import Kind
from connect.gateway.anthropic import MessagesReader
from connect.gateway.gemini import GeminiReader
from connect.gateway.openai import ChatReader, EmbeddingsReader, ResponsesReader
from connect.gateway.reader import Reader


@dataclass(frozen=True, slots=True)
class Endpoint:
    kind: Kind
    """Whose error shape the caller expects."""
    path: str
    """As a server may read it: without the query, escapes or dot segments."""
    reader: type[Reader] | None = None
    free: bool = False
    upgrades: bool = False
    """It opens a WebSocket."""
    carries_turns: bool = False
    """That WebSocket's messages are model calls."""


# Matched against the end of the path, since any prefix can stand before it.
_METERED: list[tuple[re.Pattern[str], Kind, type[Reader]]] = [
    (re.compile(r"/completions$"), "openai", ChatReader),
    (re.compile(r"/responses(/compact)?$"), "openai", ResponsesReader),
    (re.compile(r"/embeddings$"), "openai", EmbeddingsReader),
    (re.compile(r"/v1/messages$"), "anthropic", MessagesReader),
    (re.compile(r"/anthropic/models/(?!count-tokens)[^/]+:(stream)?rawpredict$"), "anthropic", MessagesReader),
    (re.compile(r":(stream)?generatecontent$"), "gemini", GeminiReader),
]
_FREE_POSTS = (
    # Counting tokens and describing models
    r"/messages/count_tokens",
    r"/responses/input_tokens",
    r":counttokens",
    r"/count-tokens:rawpredict",
    r"/(de)?tokenize",
    r"/api/show",
    r"/moderations",
    # Storing things, which runs no model
    r"/files",
    r"/uploads(/[^/]+/(parts|complete))?",
    r"/conversations(/[^/]+(/items)?)?",
    r"/skills(/[^/]+(/versions)?)?",
    r"/chat/completions/[^/]+",
    r"/traces/ingest",
    # Ending work
    r"/cancel",
)
_FREE_POST = re.compile(f"({'|'.join(_FREE_POSTS)})$")
_FREE_METHODS = ("GET", "HEAD", "OPTIONS", "DELETE")


@lru_cache(maxsize=256)
def classify(method: str, path: str, kind: Kind, *, upgrades: bool = False) -> Endpoint:
    path = posixpath.normpath("/" + unquote(path.partition("?")[0]).lstrip("/"))
    lowered = path.lower()
    if upgrades:
        carries_turns = lowered.endswith("/responses")
        return Endpoint(kind, path, free=carries_turns, upgrades=True, carries_turns=carries_turns)
    if method in _FREE_METHODS:
        return Endpoint(kind, path, free=True)
    for pattern, own_kind, reader in _METERED:
        if pattern.search(lowered):
            return Endpoint(own_kind, path, reader)
    if kind == "anthropic" and lowered.endswith("/messages"):
        return Endpoint(kind, path, MessagesReader)
    return Endpoint(kind, path, free=bool(_FREE_POST.search(lowered)))
