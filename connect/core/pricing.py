"""From usage to dollars, by the policy's prices."""

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from connect.core.patterns import matches, specificity
from connect.core.policy import Price, Rates
from connect.core.usage import Usage

# What providers that bill for cache writes charge, as multiples of the input price.
_CACHE_WRITE_FACTOR = Decimal("1.25")
_CACHE_WRITE_1H_FACTOR = 2
_DEFAULT_WEB_SEARCH_FEE = Decimal("0.01")


def cost_of(usage: Usage, price: Price) -> Decimal:
    rates: Rates = price
    if price.long_context and usage.input_tokens > price.long_context.above_input_tokens:
        rates = price.long_context
    plain = usage.input_tokens - usage.cached_input_tokens - usage.cache_write_tokens
    total = plain * rates.input_per_mtok + usage.output_tokens * rates.output_per_mtok
    if usage.cached_input_tokens:
        total += usage.cached_input_tokens * _given(rates.cached_input_per_mtok, rates.input_per_mtok)
    if usage.cache_write_tokens:
        short = _given(rates.cache_write_per_mtok, rates.input_per_mtok * _CACHE_WRITE_FACTOR)
        long = _given(rates.cache_write_1h_per_mtok, max(short, rates.input_per_mtok * _CACHE_WRITE_1H_FACTOR))
        total += (usage.cache_write_tokens - usage.cache_write_1h_tokens) * short
        total += usage.cache_write_1h_tokens * long
    total /= 1_000_000
    if usage.web_searches:
        total += usage.web_searches * _given(price.per_web_search, _DEFAULT_WEB_SEARCH_FEE)
    return total


def _given(rate: Decimal | None, default: Decimal) -> Decimal:
    return default if rate is None else rate


class PriceList:
    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._patterns = sorted(prices, key=self._rank, reverse=True)
        self.find = lru_cache(maxsize=1024)(self._find)

    def _find(self, requested: str, served: str | None = None) -> Price | None:
        """The served model's price, unless the policy has more to say about the name that was asked for."""
        pattern = self._best(served) if served else None
        if pattern is None or matches(pattern, requested):
            pattern = self._best(requested)
        return None if pattern is None else self._prices[pattern]

    def _best(self, model: str) -> str | None:
        return next((pattern for pattern in self._patterns if matches(pattern, model)), None)

    def _rank(self, pattern: str) -> tuple[tuple[int, int], Decimal]:
        # Of two equally specific patterns the dearer wins, whatever their order in the file.
        price = self._prices[pattern]
        return specificity(pattern), price.input_per_mtok + price.output_per_mtok
