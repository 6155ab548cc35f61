"""List prices, from genai-prices' bundled data. Nothing here touches the network."""

import re
import threading
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from connect.core.usage import Billing, Usage
from connect.gateway.network import is_loopback
from connect.gateway.routes import Route

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

# Behind an unknown address, such as a company's gateway, only a model that nobody can run for themselves is
# priced. Any other might be local.
_CLOSED_MODELS = {
    "openai": re.compile(r"(chat)?gpt-(?!oss|j|neo|2)|o\d|text-embedding-(3|ada)|codex-"),
    "anthropic": re.compile(r"claude-"),
    "google": re.compile(r"gemini-"),
}
_VENDOR_PREFIX = re.compile(r"^(openai|anthropic|google|gemini|models)/")
_STANDARD_TIERS = (None, "auto", "default", "standard", "on_demand")


class Listing:
    """One model's prices at one provider."""

    def __init__(self, provider: "Provider", model: "ModelInfo") -> None:
        self._provider = provider
        self._model = model

    def cost(self, usage: Usage, billing: Billing | None) -> tuple[Decimal, bool]:
        """Also says whether the list lacks the call's service tier, so that the standard price had to do."""
        billing = billing or Billing()
        searches = usage.web_searches
        if self._model.id.startswith("gemini-2"):
            # Billed for each grounded prompt, however many queries it makes.
            searches = min(searches, 1)
        counts = {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_tokens": usage.cached_input_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
            "cache_write_1h_tokens": usage.cache_write_1h_tokens,
            "web_searches": searches,
            "storage_searches": billing.file_searches,
        }
        plain_input = usage.input_tokens - usage.cached_input_tokens - usage.cache_write_tokens
        if audio := min(billing.audio_input_tokens, plain_input):
            counts |= {"input_audio_tokens": audio, "cache_audio_read_tokens": 0}
        if audio := min(billing.audio_output_tokens, usage.output_tokens):
            counts["output_audio_tokens"] = audio
        asked = {"service_tier": billing.service_tier, "speed": billing.speed}
        context = {key: value for key, value in asked.items() if value and value not in _STANDARD_TIERS}
        listed = [variant.when for variant in self._model.price_variants or ()]
        unlisted = any(all(when.get(key) != value for when in listed) for key, value in context.items())

        from genai_prices import Usage as ListUsage

        used = ListUsage(**{key: count for key, count in counts.items() if count or "audio" in key})
        return self._model.calc_price(used, self._provider, price_context=context).total_price, unlisted


def may_be_listed(route: Route, model: str) -> bool:
    """Answered without loading the list, which a run with only local models never needs."""
    return (route.scheme == "https" and not is_loopback(route.host)) or _maker(route, model) is not None


@lru_cache(maxsize=1024)
def find_listing(route: Route, model: str) -> Listing | None:
    if not model or not may_be_listed(route, model):
        return None
    prices = _prices()
    with suppress(LookupError):
        try:
            provider = prices.find_provider(None, route.provider, f"{route.scheme}://{route.host}{route.base_path}")
        except LookupError:
            provider = prices.find_provider(None, _maker(route, model), None)
            model = _VENDOR_PREFIX.sub("", model)
        return Listing(*prices.find_provider_model(model, provider, None, None))
    return None


@cache
def load_in_background() -> None:
    """Loading takes 150 ms, which then passes while the agent waits for its provider anyway."""
    threading.Thread(target=_prices, name="catalog", daemon=True).start()


def _maker(route: Route, model: str) -> str | None:
    if route.provider:
        return route.provider
    if route.is_named:
        return None
    bare = _VENDOR_PREFIX.sub("", model.lower())
    return next((maker for maker, names in _CLOSED_MODELS.items() if names.match(bare)), None)


def _prices() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()
