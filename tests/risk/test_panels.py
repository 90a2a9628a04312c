"""A draw picks one expert for each panel, independently."""

import numpy as np
import pytest

from delphi_core.study.values import Quantity
from tests.risk.models import draws, normal, point, run

SPLIT = {"A": point(0), "B": point(1)}
EACH = {"x": "a", "y": "b", "z": "c"}


def on_finance(*names, **keys):
    return [Quantity(name, "", panel="finance", **keys) for name in names]


def test_experts_go_together_within_a_panel_and_not_across_panels():
    inputs = dict.fromkeys("abc", SPLIT)
    found = draws(EACH, inputs, on_finance("b", "c"))
    assert np.array_equal(found["y"], found["z"])
    assert np.mean(found["x"] == found["y"]) == pytest.approx(0.5, abs=0.01)
    assert np.array_equal(found["x"], draws(EACH, inputs)["x"])


@pytest.mark.parametrize("experts", ["per_draw", "per_input"])
def test_a_follower_on_another_panel_shares_the_percentile_but_not_the_expert(experts):
    inputs = {name: {"A": normal(0, 1), "B": normal(10, 1)} for name in "ab"}
    gaps = draws({"gap": "a - b"}, inputs, on_finance("b", relative_to="a"), experts=experts)["gap"]
    values, counts = np.unique(gaps.round(6), return_counts=True)
    assert list(values) == [-10, 0, 10]
    assert counts / len(gaps) == pytest.approx([0.25, 0.5, 0.25], abs=0.01)


def test_information_is_worth_what_independent_panels_make_it():
    """The loss a − b is −1 in a quarter of the draws, and one panel alone would make it 0."""
    decision = {"options": {"act": "a - b", "wait": "0"}}
    quantities = on_finance("b", relative_to="a")
    found = run({}, dict.fromkeys("ab", SPLIT), quantities, decision=decision).decision
    assert (found.evpi.value, found.evppi[0].value) == pytest.approx((0.25, 0.25), abs=0.01)
