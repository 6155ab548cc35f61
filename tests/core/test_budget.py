from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connect.core.budget import Totals, exhausted, is_crowded, overspent, standings
from connect.core.limits import Amount, Breach, Limit, window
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
    return standings(Policy(**limits).as_limits(), totals.amount, Amount())


@pytest.mark.parametrize(("limit", "amount"), THREE_CALLS.items())
def test_a_limit_may_be_used_exactly_and_then_leaves_no_room(limit, amount):
    under, exact, over = (after(calls, **{limit: amount}) for calls in (2, 3, 4))
    assert exhausted(under) is None
    assert overspent(exact) is None
    assert exhausted(exact) == Breach(Limit(limit, amount), amount)
    assert overspent(over).limit.name == limit


@pytest.mark.parametrize("limit", THREE_CALLS)
def test_a_limit_of_zero_allows_no_call(limit):
    assert exhausted(after(0, **{limit: THREE_CALLS[limit] * 0})).limit.name == limit


def test_the_runtime_limit_is_no_amount_to_spend():
    assert exhausted(after(1000, max_runtime=1.0)) is None


def test_a_breach_names_its_limit_and_both_amounts():
    assert (
        str(Breach(Limit("max_total_tokens", 300), 360)) == "the max_total_tokens limit of 300 was reached (360 used)"
    )


def test_unpriced_and_estimated_calls_are_counted_as_such():
    totals = Totals()
    totals.add(Usage(5, 1), None, estimated=True)
    assert (totals.unpriced_calls, totals.estimated_calls, totals.usage.total_tokens) == (1, 1, 6)


@given(st.integers(1, 500), st.lists(st.tuples(st.integers(1, 60), st.integers(0, 60), st.booleans())))
def test_in_any_order_a_limit_is_passed_by_at_most_one_call(allowed, calls):
    limits, spent, in_flight = [Limit("max_output_tokens", allowed)], 0, []
    for used, slack, settle_first in calls:
        if settle_first and in_flight:
            spent += in_flight.pop(0)[0]
        held = sum(hold for _, hold in in_flight)
        standing = standings(limits, Amount(output_tokens=spent), Amount(output_tokens=held))
        assert bool(exhausted(standing)) == (spent >= allowed)
        if not is_crowded(standing):
            in_flight.append((used, used + slack))
    assert spent + sum(used for used, _ in in_flight) < allowed + 60


@given(st.dates(date(2020, 1, 1), date(2040, 1, 1)), st.sampled_from(["day", "week", "month"]))
def test_periods_follow_one_another_without_a_gap(today, period):
    first, following = window(period, today)
    assert first <= today < following
    assert window(period, following)[0] == following
    assert window(period, following - timedelta(days=1)) == (first, following)
    assert {"day": first == today, "week": first.weekday() == 0, "month": first.day == 1}[period]
