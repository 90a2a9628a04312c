import pytest

from delphi_core.formatting import (
    MISSING,
    amount,
    correlation,
    count,
    distribution,
    dollars,
    interval,
    number,
    percent,
    signed,
)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, MISSING),
        (0, "0"),
        (1e-6, "1e-06"),
        (0.012345, "0.0123"),
        (0.99999, "0.99999"),
        (999.4, "999"),
        (999.6, "1,000"),
        (-48200.4, "-48,200"),
        (2.5e18, "2.5e+18"),
    ],
)
def test_number(value, text):
    assert number(value) == text


def test_units_intervals_and_counts():
    assert (amount(0.25, "probability"), amount(1200, "USD")) == ("0.25", "1,200 USD")
    assert (interval(0.1, 0.2), interval(None, 0.2)) == ("0.1 to 0.2", MISSING)
    assert (count(1, "call"), count(1200, "call")) == ("1 call", "1,200 calls")


def test_a_cost_is_never_shown_as_free_unless_it_is():
    assert [*map(dollars, (None, 0, 0.0004, 12.5))] == ["unknown", "$0.00", "$0.0004", "$12.50"]


def test_shares_shifts_correlations_and_fits():
    shares = (None, 0, 1e-6, 0.1234, 0.99999, 1)
    assert [*map(percent, shares)] == [MISSING, "0%", "0.0001%", "12.3%", "99.999%", "100%"]
    assert [*map(signed, (None, 0, 0.25, -1200))] == [MISSING, "0", "+0.25", "-1,200"]
    assert [*map(correlation, (None, -0.001, 0.5))] == [MISSING, "0.00", "0.50"]
    assert distribution("beta", {"a": 2.5, "b": 1234.5678}) == "beta(a=2.5, b=1234.57)"
