from decimal import Decimal

import pytest

from connect.core.policy import LongContext, Price
from connect.core.pricing import PriceList, cost_of
from connect.core.usage import Usage

M = 1_000_000


def price(input_rate, output_rate=0, long_context=None, **others):
    rates = {"input_per_mtok": input_rate, "output_per_mtok": output_rate, **others}
    return Price(**{name: Decimal(rate) for name, rate in rates.items()}, long_context=long_context)


def test_each_kind_of_token_is_charged_once_at_its_own_rate():
    rates = price(3, 15, cached_input_per_mtok="0.3", cache_write_per_mtok="3.75", cache_write_1h_per_mtok=6)
    usage = Usage(10 * M, M, cached_input_tokens=4 * M, cache_write_tokens=5 * M, cache_write_1h_tokens=2 * M)
    assert cost_of(usage, rates) == 3 + 15 + Decimal("1.2") + Decimal("11.25") + 12


@pytest.mark.parametrize(
    ("kind", "cost"),
    [
        ({"cached_input_tokens": M}, 4),
        ({"cache_write_tokens": M}, 5),
        ({"cache_write_tokens": M, "cache_write_1h_tokens": M}, 8),
    ],
)
def test_a_missing_cache_price_never_means_free(kind, cost):
    assert cost_of(Usage(M, **kind), price(4)) == cost


def test_a_cache_price_of_zero_does_mean_free():
    assert cost_of(Usage(M, cached_input_tokens=M), price(4, cached_input_per_mtok=0)) == 0


def test_the_whole_prompt_picks_the_tier_for_the_whole_call():
    tier = LongContext(above_input_tokens=M, input_per_mtok=Decimal(2), output_per_mtok=Decimal(20))
    assert cost_of(Usage(M, M), price(1, 10, tier)) == 11
    assert cost_of(Usage(2 * M, M, cached_input_tokens=2 * M - 1), price(1, 10, tier)) == 24


def test_searches_carry_a_fee_even_when_none_is_given():
    assert cost_of(Usage(web_searches=3), price(1)) == Decimal("0.03")
    assert cost_of(Usage(web_searches=3), price(1, per_web_search=2)) == 6


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("requested", "served", "cost"),
    [
        ("gpt-4o", None, 4),
        ("gpt-4o-mini", None, 3),
        ("gpt-5", None, 2),
        ("gpt-4o", "gpt-4o-2024-08-06", 4),
        ("auto", "gpt-5", 2),
        ("gpt-5", "a-private-name", 2),
        ("my-deployment", None, None),
    ],
)
def test_the_most_specific_pattern_wins_and_an_unknown_model_has_no_price(order, requested, served, cost):
    prices = PriceList(dict(order([("gpt-*", price(2)), ("gpt-4o*", price(3)), ("gpt-4o", price(4))])))
    found = prices.find(requested, served)
    assert (found and found.input_per_mtok) == cost
