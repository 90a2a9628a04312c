import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from delphi_core.stats.distribution import THREE_LEVELS, Belief, Pert, mixture_quantile
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
percentiles = st.lists(st.integers(1, 999), min_size=3, max_size=3, unique=True).map(
    lambda values: tuple(value / 1000 for value in sorted(values))
)


def test_a_symmetric_belief_on_the_log_scale_is_log_normal():
    belief = Belief((10, 100, 1000), Support(0, math.inf, "log"))
    truth = stats.lognorm(math.log(10) / stats.norm.ppf(0.95), scale=100)
    assert belief.quantile(0.75) == pytest.approx(257, abs=0.5)
    assert [belief.cdf(x) for x in (1, 50, 5000)] == pytest.approx(truth.cdf([1, 50, 5000]))


def test_a_side_that_touches_a_bound_is_linear_and_cut_there():
    belief = Belief((0, 0.2, 0.6), PROBABILITY_SUPPORT)
    assert belief.quantile(0.01) == 0
    assert belief.cdf(0) == pytest.approx(0.05)
    assert belief.cdf(0.1) == pytest.approx(stats.norm.cdf(stats.norm.ppf(0.05) / 2))


def test_ties_are_point_masses():
    belief = Belief((0.3, 0.3, 0.5), PROBABILITY_SUPPORT)
    assert (belief.cdf(0.299), belief.cdf(0.3)) == pytest.approx((0, 0.5))
    point = Belief((0.3,), PROBABILITY_SUPPORT, (0.5,))
    assert point.at_scores(np.array([-3.0, 3.0])).tolist() == [0.3, 0.3]
    assert (point.cdf(0.299), point.cdf(0.3)) == (0, 1)


@quick
@given(values=percentiles, level=st.floats(0.02, 0.98))
def test_a_belief_passes_through_its_percentiles_and_inverts(values, level):
    belief = Belief(values, PROBABILITY_SUPPORT)
    assert belief.at_scores(special.ndtri(THREE_LEVELS)) == pytest.approx(values)
    assert belief.cdf(belief.quantile(level)) == pytest.approx(level)


@quick
@given(panel=st.lists(percentiles, min_size=1, max_size=4), level=st.floats(0.02, 0.98))
def test_the_mixture_has_that_much_mass_below_its_quantile(panel, level):
    beliefs = [Belief(values, PROBABILITY_SUPPORT) for values in panel]
    weights = range(1, len(beliefs) + 1)
    value = mixture_quantile(beliefs, weights, level)
    assert np.average([b.cdf(value) for b in beliefs], weights=weights) == pytest.approx(level)


def test_pert():
    assert Pert(0, 2, 10).quantile(0.9) == pytest.approx(stats.beta(1.8, 4.2, 0, 10).ppf(0.9))
    assert Pert(4, 4, 4).quantile(0.9) == 4
