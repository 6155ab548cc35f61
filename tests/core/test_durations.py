import pytest
from hypothesis import given
from hypothesis import strategies as st

from connect.core.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("45m", 2700), ("1h30m", 5400), ("1h 30m", 5400), ("1.5h", 5400), ("2d", 172800), ("250ms", 0.25)],
)
def test_a_duration_is_read_in_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "45", "m", "1h30", "-5s", "5x", "1,5h", "1e3s", "infs", "1:30", "5M", "5s\n"])
def test_a_typo_is_an_error_and_never_no_limit(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (0.25, "0.25s"), (5400, "1h30m"), (86401, "1d1s")])
def test_a_duration_is_written_as_a_person_would(seconds, text):
    assert format_duration(seconds) == text


@given(st.integers(0, 10**11))
def test_a_written_duration_reads_back_the_same(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == milliseconds / 1000


@given(st.text("0123456789. dhms-e", max_size=12))
def test_any_text_is_a_finite_duration_or_an_error(text):
    try:
        seconds = parse_duration(text)
    except ValueError:
        return
    assert 0 <= seconds < float("inf")
