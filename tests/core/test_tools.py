from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connect.core.tools import GRADES, ToolPolicy, decide, grade_of, ruled_out

names = st.text("ab", min_size=1, max_size=3)
patterns = st.lists(st.text("ab*", min_size=1, max_size=3), max_size=2).map(tuple)
grades = st.sampled_from(GRADES)
counts = st.integers(0, 3)
policies = st.builds(
    ToolPolicy,
    allow=st.none() | patterns,
    deny=patterns,
    max_calls=st.none() | counts,
    max_danger=st.none() | grades,
    require_approval=patterns,
)


@pytest.mark.parametrize(
    ("annotations", "grade"),
    [
        (None, "destructive"),
        ({}, "destructive"),
        ({"readOnlyHint": "true", "destructiveHint": 0}, "destructive"),
        ({"destructiveHint": False}, "mutating"),
        ({"readOnlyHint": True, "destructiveHint": True}, "safe"),
    ],
)
def test_a_tool_is_destructive_unless_its_annotations_plainly_say_otherwise(annotations, grade):
    assert grade_of(annotations) == grade


def test_without_rules_everything_is_allowed():
    assert decide(ToolPolicy(), "erase", "destructive", 10**9).verdict == "allow"


def test_restrictions_ignore_case_and_padding_but_permissions_do_not():
    assert decide(ToolPolicy(deny=("erase",)), " Erase", "safe").verdict == "deny"
    assert decide(ToolPolicy(require_approval=("Erase",)), "erase ", "safe").verdict == "hold"
    assert decide(ToolPolicy(allow=("read",)), "READ", "safe").verdict == "deny"


def test_the_most_specific_regrading_wins_and_of_equals_the_more_dangerous():
    policy = ToolPolicy(grades={"a*": "safe", "*b": "mutating", "abb": "safe"})
    assert [policy.regraded(name) for name in ("ab", "abb", "ac", "c")] == ["mutating", "safe", "safe", None]


@given(policies, names, grades, counts)
def test_deny_outranks_every_other_rule(policy, name, grade, made):
    assert decide(replace(policy, allow=(name,), deny=(*policy.deny, name)), name, grade, made).verdict == "deny"


@given(policies, names, grades, counts)
def test_what_is_refused_stays_refused_with_more_danger_more_calls_or_an_approval_rule(policy, name, grade, made):
    if decide(policy, name, grade, made).verdict == "deny":
        assert decide(replace(policy, require_approval=("*",)), name, "destructive", made + 1).verdict == "deny"


@given(policies, names, grades, counts)
def test_an_offered_tool_is_refused_only_for_a_spent_budget(policy, name, grade, made):
    spent = policy.max_calls is not None and made >= policy.max_calls
    assert (decide(policy, name, grade, made).verdict == "deny") == (spent or bool(ruled_out(policy, name, grade)))
