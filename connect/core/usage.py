from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal


@dataclass(frozen=True, slots=True)
class Usage:
    """What one model used in one call, in the same terms for every provider."""

    input_tokens: int = 0
    """The whole prompt, cache reads and writes included."""
    output_tokens: int = 0
    """Reasoning included."""
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of the cache writes that lasts an hour or more."""
    web_searches: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_input_tokens + other.cached_input_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.cache_write_1h_tokens + other.cache_write_1h_tokens,
            self.web_searches + other.web_searches,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True, slots=True)
class Reading:
    """What the meter made of one reply."""

    usage: Usage
    model: str | None = None
    """The model that the reply names."""
    estimated: bool = False
    extras: tuple[tuple[str | None, Usage], ...] = ()
    """Work that is billed beside `usage` (compaction, an advisor), with its model if that is another one."""
    billing: "Callable[[], Billing] | None" = field(default=None, compare=False)
    """Worked out only when the policy has no price."""


@dataclass(frozen=True, slots=True)
class Billing:
    """What else a reply says that bears on its price."""

    reported_cost_usd: Decimal | None = None
    service_tier: str | None = None
    speed: str | None = None
    audio_input_tokens: int = 0
    audio_output_tokens: int = 0
    image_output_tokens: int = 0
    file_searches: int = 0
