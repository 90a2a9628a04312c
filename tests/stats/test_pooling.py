import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delphi_core.stats.pools import POOLS, mean_interval, pooled_estimate
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from tests.reference import reference

POSITIVE = Support(0, math.inf, "log")
quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
panels = st.lists(st.tuples(st.floats(1e-9, 0.999), st.floats(0.01, 10)), min_size=1, max_size=9)


def pool(method, estimates, weights=None, support=PROBABILITY_SUPPORT):
    return pooled_estimate(method, estimates, weights or [1] * len(estimates), support)


@pytest.mark.parametrize(
    ("method", "estimates", "weights", "expected"),
    [
        ("mean", [0.1, 0.2, 0.6], None, 0.3),
        ("mean", [0.1, 0.2, 0.6], [1, 1, 2], 0.375),
        ("median", [0.6, 0.1, 0.2], None, 0.2),
        ("median", [0.1, 0.2, 0.6], [1, 1, 2], 0.4),
        ("median", [0.1, 0.2, 0.6], [0.1, 0.2, 0.3], 0.4),
        ("median", [0.1, 0.2, 0.6], [1, 0, 1], 0.35),
        ("median", [0.1, 0.2, 0.6], [1, 1, 3], 0.6),
        ("logodds", [0.1, 0.5], None, 0.25),
        ("logodds", [0.1, 0.5, 0], [1, 1, 0], 0.25),
        ("logodds", [1e-12, 1e-8], None, 1e-10),
    ],
)
def test_worked_pools(method, estimates, weights, expected):
    assert pool(method, estimates, weights) == pytest.approx(expected, rel=1e-7, abs=0)


def test_logodds_is_geometric_for_amounts_but_not_for_probabilities_on_a_log_scale():
    assert pool("logodds", [10, 1000], support=POSITIVE) == pytest.approx(100)
    assert pool("logodds", [0.1, 0.5], support=Support(0, 1, "log")) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("method", "estimates", "weights", "support", "cause"),
    [
        ("logodds", [0, 0.5], None, PROBABILITY_SUPPORT, "of 0 has no finite log-odds"),
        ("logodds", [1, 0.5], None, PROBABILITY_SUPPORT, "of 1 has no finite log-odds"),
        ("logodds", [0, 5], None, POSITIVE, "no logarithm"),
        ("logodds", [1, 5], None, Support(), "log scale"),
        ("mean", [0.1], [0], PROBABILITY_SUPPORT, "any weight"),
        ("mean", [0.1, 0.2], [2, -1], PROBABILITY_SUPPORT, "zero or more"),
    ],
)
def test_an_undefined_pool_says_why(method, estimates, weights, support, cause):
    with pytest.raises(ValueError, match=cause):
        pool(method, estimates, weights, support)


def test_interval_of_the_mean():
    bounded = PROBABILITY_SUPPORT
    assert mean_interval([0.4, 0.5, 0.6], bounded) == pytest.approx((0.25159, 0.74841), abs=1e-5)
    assert mean_interval([0.1, 0.9], bounded) == (0, 1)
    assert mean_interval([0.1] * 3, bounded) == (0.1, 0.1)
    assert mean_interval([0.1], bounded) is None


@pytest.mark.parametrize("method", POOLS)
@quick
@given(panel=panels, data=st.data())
def test_a_pool_is_within_range_whatever_the_order(method, panel, data):
    estimates, weights = zip(*panel, strict=True)
    shuffled = zip(*data.draw(st.permutations(panel)), strict=True)
    assert min(estimates) <= pool(method, estimates, weights) <= max(estimates)
    assert pool(method, *shuffled) == pool(method, estimates, weights)


@pytest.mark.parametrize("method", POOLS)
@quick
@given(panel=panels, factor=st.floats(1e-3, 1e6))
def test_a_change_of_units_carries_through(method, panel, factor):
    estimates, weights = zip(*panel, strict=True)
    converted = pool(method, [factor * value for value in estimates], weights, POSITIVE)
    assert converted == pytest.approx(factor * pool(method, estimates, weights, POSITIVE), 1e-9, 0)


@pytest.mark.parametrize(
    ("method", "name"), [("mean", "ArMean"), ("median", "Median"), ("logodds", "LOArMean")]
)
def test_published_aggrecat_scores(method, name):
    answers = pl.read_csv(reference("idea") / "three_point.csv", infer_schema_length=None).filter(
        round=2
    )
    published = pl.read_csv(reference("idea") / "published_scores.csv").filter(method=name)
    assert len(published) == 25
    for claim, score in published.select("claim", "score").rows():
        estimates = (answers.filter(claim=claim)["best"] / 100).to_list()
        assert pool(method, estimates) == pytest.approx(score, abs=1e-14)


@pytest.mark.parametrize("method", ["mean", "median"])
def test_brier_score_of_pooled_superforecasters(method):
    folder = reference("forecast")
    forecasts = pl.read_csv(folder / "forecasts.csv", infer_schema_length=None)
    outcomes = dict(pl.read_csv(folder / "outcomes.csv").select("question", "outcome").rows())
    errors = [
        (pool(method, estimates) - outcomes[question]) ** 2
        for question, estimates in forecasts.group_by("question").agg("probability").rows()
    ]
    expected = pl.read_csv(folder / "expected.csv").filter(pool=method, subset="all")
    assert sum(errors) / len(errors) == pytest.approx(expected["brier"].item(), abs=1e-9)
