from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connect.core.text import dollars, printable


@given(st.text())
def test_any_text_can_be_made_safe_for_a_terminal(text):
    assert printable(text).isprintable()


def test_only_control_characters_are_spelled_out():
    assert printable("模型 é\x1b[2J\n\u202e") == "模型 é\\x1b[2J\\n\\u202e"


@pytest.mark.parametrize(
    ("amount", "text"), [("0", "$0.00"), ("5", "$5.00"), ("1234.5", "$1,234.50"), ("0.000002", "$0.000002")]
)
def test_dollars_show_cents_and_do_not_round_a_small_cost_to_nothing(amount, text):
    assert dollars(Decimal(amount)) == text
