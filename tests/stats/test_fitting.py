import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from delphi_core.stats.fitting import fit_families
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support

THREE = (0.05, 0.5, 0.95)
POSITIVE = Support(0, math.inf, "log")
quick = settings(max_examples=30, derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize("levels", [THREE, (0.1, 0.25, 0.5, 0.75, 0.99)])
@pytest.mark.parametrize(
    ("truth", "support", "family", "parameters"),
    [
        (stats.beta(2, 7), PROBABILITY_SUPPORT, "beta", {"alpha": 2, "beta": 7}),
        (stats.beta(40, 0.8), PROBABILITY_SUPPORT, "beta", {"alpha": 40, "beta": 0.8}),
        (stats.beta(1.5, 1e6), PROBABILITY_SUPPORT, "beta", {"alpha": 1.5, "beta": 1e6}),
        (stats.beta(2, 7, 10, 20), Support(10, 30), "beta", {"alpha": 2, "lower": 10, "upper": 30}),
        (stats.johnsonsb(7, 0.5), PROBABILITY_SUPPORT, "logit-normal", {"mu": -14, "sigma": 2}),
        (stats.norm(-3, 2), Support(), "normal", {"mu": -3, "sigma": 2}),
        (stats.lognorm(1.2, 5, math.e), Support(5), "log-normal", {"mu": 1, "sigma": 1.2}),
        (stats.gamma(0.6, 5, 200), Support(5), "gamma", {"shape": 0.6, "scale": 200, "shift": 5}),
    ],
)
def test_a_known_distribution_is_recovered(levels, truth, support, family, parameters):
    best = fit_families(levels, truth.ppf(levels).tolist(), support)[0]
    assert (best.family, best.poor) == (family, False)
    assert {name: best.parameters[name] for name in parameters} == pytest.approx(parameters, 1e-5)
    assert best.distribution().ppf(0.3) == pytest.approx(truth.ppf(0.3), rel=1e-5)


def test_a_normal_near_a_bound_is_truncated():
    truth = stats.truncnorm(-1.5, math.inf, 3, 2)
    best = fit_families(THREE, truth.ppf(THREE).tolist(), Support(0))[0]
    assert best.family == "normal"
    assert best.parameters == pytest.approx({"mu": 3, "sigma": 2, "lower": 0}, abs=0.01)


@pytest.mark.parametrize(("levels", "values"), [(THREE, (0.3, 0.3, 0.3)), ((0.5,), (0.3,))])
def test_a_point_stays_a_point(levels, values):
    (fit,) = fit_families(levels, values, PROBABILITY_SUPPORT)
    assert (fit.family, fit.parameters) == ("point", {"value": 0.3})
    assert fit.distribution().rvs(3, random_state=0).tolist() == [0.3] * 3


@pytest.mark.parametrize("values", [(0.3, 0.3, 0.5), (0, 0, 0.1), (0, 0.02, 0.1), (0, 1, 1)])
def test_ties_and_values_on_a_bound_are_fitted_and_called_poor(values):
    fits = fit_families(THREE, values, PROBABILITY_SUPPORT)
    assert fits
    assert all(fit.poor and np.isfinite([*fit.parameters.values()]).all() for fit in fits)


@pytest.mark.parametrize("values", [(0.3, 0.2, 0.5), (0.3, 0.5, 1.5), (0.3, 0.5, math.nan)])
def test_impossible_percentiles_are_refused(values):
    with pytest.raises(ValueError, match="must be"):
        fit_families(THREE, values, PROBABILITY_SUPPORT)


@pytest.mark.parametrize(
    ("support", "back"), [(PROBABILITY_SUPPORT, special.expit), (POSITIVE, np.exp)]
)
@quick
@given(centre=st.floats(-16, 8), below=st.floats(0.01, 4), above=st.floats(0.01, 4))
def test_misfit_is_true_of_the_scipy_distribution(support, back, centre, below, above):
    values = back([centre - below, centre, centre + above]).tolist()
    fits = fit_families(THREE, values, support)
    assert len(fits) == 3
    for fit in fits:
        distribution = fit.distribution()
        assert abs(distribution.cdf(values) - THREE).max() == pytest.approx(fit.misfit, abs=1e-6)
        assert distribution.support() == pytest.approx((support.lower, support.upper), abs=1e-9)
        assert fit.misfit >= fits[0].misfit - 1e-6


def test_a_change_of_units_carries_through():
    dollars = fit_families(THREE, (10, 40, 300), POSITIVE)
    cents = fit_families(THREE, (1000, 4000, 30000), POSITIVE)
    for fit, twin in zip(dollars, cents, strict=True):
        assert twin.distribution().ppf(0.8) == pytest.approx(100 * fit.distribution().ppf(0.8))
