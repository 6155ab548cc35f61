"""The one set of types that says what an agent may do. `None` is unlimited, and 0 is zero."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

from connect.core.errors import PolicyError

Kind = Literal["openai", "anthropic", "gemini"]
OnLimit = Literal["stop", "block"]

LIMITS = (
    "max_runtime",
    "max_model_calls",
    "max_cost_usd",
    "max_total_tokens",
    "max_input_tokens",
    "max_output_tokens",
)
MAX_AMOUNT = 10**15
"""No limit or price may be larger, which keeps every sum exact."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rates:
    """US dollars for a million tokens."""

    input_per_mtok: Decimal
    output_per_mtok: Decimal
    cached_input_per_mtok: Decimal | None = None
    cache_write_per_mtok: Decimal | None = None
    cache_write_1h_per_mtok: Decimal | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class LongContext(Rates):
    above_input_tokens: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Price(Rates):
    per_web_search: Decimal | None = None
    long_context: LongContext | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Upstream:
    url: str
    kind: Kind


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    max_runtime: float | None = None
    max_model_calls: int | None = None
    max_cost_usd: Decimal | None = None
    max_total_tokens: int | None = None
    max_input_tokens: int | None = None
    max_output_tokens: int | None = None
    allow_models: tuple[str, ...] | None = None
    allow_unmetered: tuple[str, ...] = ()
    on_limit: OnLimit = "stop"
    stop_grace: float = 10.0
    prices: Mapping[str, Price] = field(default_factory=dict)
    upstreams: Mapping[str, Upstream] = field(default_factory=dict)

    @property
    def limits(self) -> dict[str, Any]:
        """The limits that are set, by name."""
        return {name: value for name in LIMITS if (value := getattr(self, name)) is not None}

    @property
    def limits_models(self) -> bool:
        """Whether anything here depends on seeing every model call."""
        return self.allow_models is not None or bool(self.limits.keys() - {"max_runtime"})

    def with_flags(self, flags: Mapping[str, Any]) -> "Policy":
        """A flag overrides a single value and adds to a list."""
        changes: dict[str, Any] = {}
        for name, value in flags.items():
            if value is None or value == ():
                continue
            if isinstance(value, tuple):
                value = tuple(dict.fromkeys((*(getattr(self, name) or ()), *value)))
            changes[name] = value
        return replace(self, **changes)

    def require_enforceable(self) -> None:
        if self.max_cost_usd is not None and not self.prices:
            raise PolicyError(
                "A cost limit needs prices, and none are given. Put them in a file and pass it with "
                '--policy: {"prices": {"gpt-4o": {"inputPerMTok": 2.5, "outputPerMTok": 10}}}'
            )
