import pytest

from delphi_core.formatting import (
    MISSING,
    amount,
    apart,
    correlation,
    count,
    distribution,
    dollars,
    interval,
    number,
    percent,
    rounded,
    signed,
    to_error,
    with_error,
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


def test_digits_tell_ends_apart_and_none_is_noise():
    assert (interval(49.96, 50.04), interval(50, 50)) == ("49.96 to 50.04", "50 to 50")
    assert interval(1000.2, 1000.4) == "1,000.2 to 1,000.4"
    assert interval(0.3, 0.1 + 0.2) == "0.3 to 0.3"
    assert with_error(10_075_039, 72_006) == "10,075,000 ± 72,000"
    assert with_error(50.00012, 7.7e-5) == "50.00012 ± 7.7e-05"
    assert (rounded(10_075_039), rounded(0.99999)) == ("10,100,000", "0.99999")
    assert apart([10_010_400, 10_020_400, 10_020_400]) == ["10,010,000", "10,020,000", "10,020,000"]


def test_thousands_are_grouped_however_many_digits_are_asked_for():
    assert (number(2500, 6), to_error(2215.3, 15)) == ("2,500", "2,215")
