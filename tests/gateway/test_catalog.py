from genai_prices import Usage as ListUsage
from genai_prices.data_snapshot import get_snapshot
from hypothesis import given
from hypothesis import strategies as st

from connect.core.usage import Billing, Usage
from connect.gateway.catalog import Listing

MODELS = [
    (provider, model)
    for provider in get_snapshot().providers
    if provider.id in ("anthropic", "google", "openai", "x-ai")
    for model in provider.models
    if model.id.startswith(("claude-", "gemini-", "gpt-5", "gpt-6", "grok-")) and "image" not in model.id
]
TOKENS = st.integers(0, 400_000)


@given(st.sampled_from(MODELS), TOKENS, TOKENS, TOKENS, TOKENS, st.sampled_from(["default", "flex", "priority"]))
def test_our_sum_of_the_lists_rates_is_the_librarys_own(listed, plain, cached, written, output, tier):
    provider, model = listed
    prompt = plain + cached + written
    theirs = ListUsage(input_tokens=prompt, output_tokens=output, cache_read_tokens=cached, cache_write_tokens=written)
    ours, _ = Listing(model).cost(Usage(prompt, output, cached, written), Billing(service_tier=tier))
    assert ours == model.calc_price(theirs, provider, price_context={"service_tier": tier}).total_price
