from itertools import permutations
from statistics import fmean

import pytest

from delphi_core.stats.diagnostics import collapsed, convergence, variance_shares
from delphi_core.stats.distribution import Belief
from delphi_core.stats.support import PROBABILITY_SUPPORT


def beliefs(*answers):
    return [Belief(values, PROBABILITY_SUPPORT) for values in answers]


def test_convergence_leaves_out_an_expert_who_dropped_out():
    found = convergence([{"a": 0.1, "b": 0.3, "c": 0.5, "d": 0.99}, {"a": 0.2, "b": 0.3, "c": 0.4}])
    assert found.experts == 3
    assert found.spreads == pytest.approx((0.2, 0.1))
    assert (found.spread_ratio, found.last_move) == pytest.approx((0.5, 0.2 / 3))


def test_undefined_convergence_is_none():
    assert convergence([{"a": 0.1, "b": 0.2}]) is None
    assert convergence([{"a": 0.1, "b": 0.2}, {"a": 0.1}]) is None
    unanimous = dict.fromkeys("abc", 0.1)
    assert convergence([unanimous, {**unanimous, "a": 0.2}]).spread_ratio is None


def test_collapse_is_judged_against_the_stated_uncertainty():
    assert collapsed(beliefs((0.1, 0.3, 0.6), (0.1, 0.305, 0.6))) is True
    assert collapsed(beliefs((0.29, 0.3, 0.31), (0.29, 0.305, 0.31))) is False
    assert collapsed(beliefs((1e-8, 1e-6, 0.01), (1e-8, 1e-5, 0.01))) is False
    assert collapsed(beliefs((0.3, 0.3, 0.3), (0.1, 0.3, 0.5))) is True
    assert collapsed(beliefs((0.1, 0.3, 0.6))) is None


def test_personas_on_one_model_each_cannot_be_told_from_noise():
    shares = variance_shares([0.1, 0.3, 0.5, 0.7], "xxyy", "pqrs")
    assert (shares.model, shares.rest) == pytest.approx((0.8, 0.2))
    assert shares.persona is None


def test_a_crossed_design_separates_model_and_persona():
    shares = variance_shares([0.1, 0.3, 0.5, 0.7], "xxyy", "pqpq")
    assert (shares.model, shares.persona, shares.rest) == pytest.approx((0.8, 0.2, 0))


def test_the_chance_share_is_the_mean_over_all_seatings():
    seatings = permutations([0.1, 0.15, 0.3, 0.5, 0.9])
    shares = [variance_shares(seating, "xyxyx", "pqrst") for seating in seatings]
    assert fmean(share.model for share in shares) == pytest.approx(shares[0].model_by_chance)


@pytest.mark.parametrize(
    ("estimates", "models"),
    [([0.1, 0.2, 0.3], "xxx"), ([0.1, 0.2, 0.3], "xyz"), ([0.1] * 3, "xxy")],
)
def test_undefined_shares_are_none(estimates, models):
    assert variance_shares(estimates, models, "pqr") is None
