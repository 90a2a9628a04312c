import math

import numpy as np
import pytest
from scipy import stats

from delphi_core.risk.inputs import WeightedDistribution
from delphi_core.risk.simulation import poisson_quantile
from delphi_core.stats.distribution import Pert, mixture_quantile
from delphi_core.study.values import Quantity
from tests.risk.models import chance, draws, lognormal, normal, point, run

PICKS = ["per_draw", "per_input"]
PANELS = [
    {"A": chance(0.05, 0.1, 0.4)},
    {"A": chance(0.05, 0.1, 0.4), "B": chance(0.3, 0.5, 0.6), "C": chance(0.01, 0.02, 0.1)},
]


def test_a_product_of_lognormals_matches_its_closed_form():
    inputs = {"a": lognormal(10, 0.3), "b": lognormal(5, 0.4)}
    (output,) = run({"y": "a * b"}, inputs, draws=100_000).outputs
    exact = stats.lognorm(0.5, scale=50)
    assert output.mean == pytest.approx(exact.mean(), abs=4 * output.mc_error)
    assert output.mc_error == pytest.approx(exact.std() / math.sqrt(100_000), rel=0.03)
    percentiles = [output.p05, output.p50, output.p95, output.p99]
    assert percentiles == pytest.approx(exact.ppf([0.05, 0.5, 0.95, 0.99]), rel=0.02)
    for step in output.exceedance:
        assert step.probability == pytest.approx(exact.sf(step.value), abs=0.006)
    assert output.label == "uncertainty in the expected value"


def test_streams_are_uniform_and_unrelated():
    sample = draws({"x": "a", "y": "b"}, {"a": normal(0, 1), "b": normal(0, 1)})
    assert stats.kstest(sample["x"], "norm").pvalue > 0.001
    assert abs(np.corrcoef(sample["x"], sample["y"])[0, 1]) < 0.02
    assert abs(np.corrcoef(sample["x"][1:], sample["x"][:-1])[0, 1]) < 0.02


def test_pert_draws_are_the_distribution_at_the_same_percentile():
    follower = [Quantity("p", "", relative_to="z")]
    sample = draws({"x": "p", "score": "z"}, {"p": Pert(1, 2, 11), "z": normal(0, 1)}, follower)
    assert sample["x"] == pytest.approx(Pert(1, 2, 11).at_scores(sample["score"]), abs=1e-5)


@pytest.mark.parametrize("experts", PICKS)
def test_draws_depend_on_the_seed_and_on_nothing_else_in_the_model(experts):
    inputs, loss = {"p": PANELS[1], "c": lognormal(9, 1)}, "sum_over(poisson(9 * p), c)"
    alone = draws({"loss": loss}, inputs, experts=experts)["loss"]
    more = {"q": {"Z": point(1), "A": point(2)}, "c": inputs["c"]}
    more["p"] = dict(reversed(PANELS[1].items()))
    crowded = draws({"first": "poisson(q) * c", "loss": loss}, more, experts=experts)["loss"]
    assert np.array_equal(alone, crowded)
    assert not np.array_equal(alone, draws({"loss": loss}, inputs, experts=experts, seed=1)["loss"])


@pytest.mark.parametrize("experts", PICKS)
def test_every_marginal_is_its_weighted_mixture_whoever_is_missing(experts):
    weights = {"a": {"A": 1, "B": 1, "C": 2, "D": 0}, "b": {"A": 3, "C": 1}}
    inputs = {
        name: {
            label: WeightedDistribution(point(ord(label)), weight)
            for label, weight in panel.items()
        }
        for name, panel in weights.items()
    }
    sample = draws({"x": "a", "y": "b"}, inputs, experts=experts)
    for output, panel in zip("xy", weights.values(), strict=True):
        shares = [np.mean(sample[output] == ord(label)) for label in panel]
        assert shares == pytest.approx(np.array([*panel.values()]) / 4, abs=0.01)


def test_percentiles_agree_with_the_pool():
    (output,) = run({"y": "p"}, {"p": PANELS[1]}).outputs
    pooled = [mixture_quantile([*PANELS[1].values()], [1] * 3, q) for q in (0.05, 0.5, 0.95)]
    assert [output.p05, output.p50, output.p95] == pytest.approx(pooled, rel=0.04)


@pytest.mark.parametrize(("experts", "agreement"), [("per_draw", 1), ("per_input", 0.5)])
def test_one_expert_speaks_for_a_whole_draw_by_default(experts, agreement):
    panel = {"A": point(0), "B": point(1)}
    (output,) = run({"y": "a == b"}, {"a": panel, "b": panel}, experts=experts).outputs
    assert output.mean == pytest.approx(agreement, abs=0.01)


@pytest.mark.parametrize("experts", PICKS)
@pytest.mark.parametrize("panel", PANELS)
def test_equal_distributions_show_no_uplift(experts, panel):
    chain = [Quantity("b", "", relative_to="a"), Quantity("c", "", relative_to="b")]
    outputs = {"tied": "c / a", "in_events": "sum_over(2, c / a)", "apart": "d / a"}
    sample = draws(outputs, dict.fromkeys("acd", panel), chain, experts=experts)
    assert (sample["tied"] == 1).all()
    assert (sample["in_events"] == 2).all()
    assert sample["apart"].mean() > 1.2


def test_poisson_quantiles_are_exact():
    generator = np.random.default_rng(0)
    rates = np.append(10 ** generator.uniform(-6, 6, 3000), 0)
    levels = generator.uniform(size=len(rates)) ** generator.choice([1, 0.001, 8], len(rates))
    assert np.array_equal(poisson_quantile(levels, rates), stats.poisson.ppf(levels, rates))


def test_events_show_the_bad_year_that_an_expected_value_hides():
    outputs = {"expected": "0.08 * c > 50", "actual": "bernoulli(0.08) * c > 50", "sure": "2"}
    expected, actual, sure = run(outputs, {"c": point(100)}).outputs
    assert (expected.mean, actual.mean) == (0, pytest.approx(0.08, abs=0.005))
    assert (actual.label, sure.label) == ("outcomes, with chance events", "exact")


def test_each_event_has_a_fresh_cost_unless_it_is_held():
    outputs = {"n": "poisson(4)", "cost": "2 * c", "fresh": "sum_over(n, cost)"}
    sample = draws(outputs | {"held": "sum_over(n, same(cost))"}, {"c": normal(0.5, 1)})
    assert sample["fresh"].mean() == pytest.approx(4, abs=0.1)
    assert sample["fresh"].var() == pytest.approx(4 * (1 + 4), rel=0.04)
    assert sample["held"] == pytest.approx(sample["n"] * sample["cost"])


def test_events_keep_the_expert_of_their_draw():
    sample = draws({"y": "sum_over(3, sum_over(2, c))"}, {"c": {"A": point(1), "B": point(10)}})
    assert set(sample["y"]) == {6, 60}


def test_sums_over_one_count_see_the_same_events():
    outputs = {"n": "poisson(2)", "all": "sum_over(n, c)"}
    outputs["parts"] = "sum_over(n, min(c, 10)) + sum_over(n, max(c - 10, 0))"
    sample = draws(outputs, {"c": lognormal(10, 1)})
    assert np.allclose(sample["parts"], sample["all"])


@pytest.mark.parametrize("panel", PANELS)
def test_a_stronger_control_never_raises_the_loss_in_any_draw(panel):
    outputs = {"y": "sum_over(poisson(20 * p * (1 - control)), bernoulli(1 - control) * c)"}
    losses = [
        draws(outputs, {"p": panel, "c": lognormal(10, 1), "control": point(c)}, draws=5000)["y"]
        for c in (0, 0.3, 0.31, 0.9, 1)
    ]
    assert (np.diff(losses, axis=0) <= 0).all()
    assert (np.diff(np.mean(losses, axis=1)) < 0).all()


def test_a_rough_mean_and_an_outcome_never_drawn_are_pointed_out():
    outputs = {"wild": "cost", "excess": "max(poisson(1) - 30, 0)"}
    warnings = run(outputs, {"cost": lognormal(1, 4)}).warnings
    assert "mean of wild is rough" in warnings[0]
    assert "excess was 0 in every draw" in warnings[1]


def test_a_pert_among_many_inputs_has_the_draws_that_it_has_alone():
    others = {f"x{n}": normal(0, 1) for n in range(200)}
    inputs = others | {"days": Pert(0, 1, 30)}
    alone = draws({"y": "days"}, inputs, draws=1000)["y"]
    among = draws({"y": "days", "z": " + ".join(others)}, inputs, draws=1000)["y"]
    assert among == pytest.approx(alone, abs=30e-8)
