import pytest

from tests.support.budgets import midday_zone


@pytest.fixture
def connect(connect):
    """No budget resets in the middle of a test."""
    connect.environment |= midday_zone()[0]
    return connect
