"""What comes of steering a client."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from connect.core.urls import check_base_url


@dataclass(frozen=True, slots=True)
class Steered:
    arguments: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    configured: Mapping[str, str] = field(default_factory=dict)
    """The variables that the client sets for itself, from its own files."""


class Unmeterable(Exception):
    """Says why a client's calls would not pass the gateway, and what to do about it."""


def usable_url(url: object, source: str) -> str:
    try:
        return check_base_url(str(url))
    except ValueError as error:
        raise Unmeterable(f"{source} {error}. Correct it") from None
