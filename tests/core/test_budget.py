from decimal import Decimal

import pytest

from connect.core.budget import Breach, Budget, Totals
from connect.core.policy import Policy
from connect.core.usage import Usage

THREE_CALLS = {
    "max_model_calls": 3,
    "max_cost_usd": Decimal("0.3"),
    "max_total_tokens": 360,
    "max_input_tokens": 300,
    "max_output_tokens": 60,
}


def after(calls, **limits):
    totals = Totals(model_calls=calls)
    for _ in range(calls):
        totals.add(Usage(100, 20, cached_input_tokens=90), Decimal("0.1"), estimated=False)
    return Budget(Policy(**limits), totals)


@pytest.mark.parametrize(("limit", "amount"), THREE_CALLS.items())
def test_a_limit_may_be_used_exactly_and_then_leaves_no_room(limit, amount):
    under, exact, over = (after(calls, **{limit: amount}) for calls in (2, 3, 4))
    assert under.exhausted() is None
    assert exact.overspent() is None
    assert exact.exhausted() == Breach(limit, amount, amount)
    assert over.overspent().limit == limit


@pytest.mark.parametrize("limit", THREE_CALLS)
def test_a_limit_of_zero_allows_no_call(limit):
    assert after(0, **{limit: THREE_CALLS[limit] * 0}).exhausted().limit == limit


def test_the_runtime_limit_is_no_amount_to_spend():
    assert after(1000, max_runtime=1.0).exhausted() is None


def test_a_breach_names_its_limit_and_both_amounts():
    assert str(Breach("max_total_tokens", 300, 360)) == "the max_total_tokens limit of 300 was reached (360 used)"


def test_unpriced_and_estimated_calls_are_counted_as_such():
    totals = Totals()
    totals.add(Usage(5, 1), None, estimated=True)
    assert (totals.unpriced_calls, totals.estimated_calls, totals.usage.total_tokens) == (1, 1, 6)
