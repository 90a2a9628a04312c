"""Events that are too rare to be drawn, against closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

from delphi_core.errors import BadInput
from delphi_core.stats.distribution import Belief, Pert
from delphi_core.stats.support import Support
from tests.risk.models import chance, draws, lognormal, normal, register, run

USUAL = Belief((10, 100, 1000), Support(lower=0, scale="log"))
USUAL_MEAN = 100 * math.exp((math.log(10) / stats.norm.ppf(0.95)) ** 2 / 2)
INPUTS = {
    "usual": USUAL,
    "p": chance(1e-7, 1e-6, 1e-5),
    "huge": lognormal(1e10, 0.5),
    "flood": normal(0, 1),
    "delay": Pert(1, 2, 30),
}


def against_insuring(accept, **outputs):
    options = {"accept": "loss", "insure": "1000"}
    return run({"loss": accept, **outputs}, INPUTS, decision={"options": options}, draws=20_000)


@pytest.mark.parametrize(
    ("catastrophe", "mean"),
    [
        ("bernoulli(1e-6) * 1e10", 1e4),
        ("(1 - bernoulli(0.999999)) * 1e10", 1e4),
        ("bernoulli(p) * 1e10", USUAL_MEAN * 100),
        ("bernoulli(1e-3) * bernoulli(1e-3) * 1e10", 1e4),
        ("sum_over(poisson(1e-6), huge)", 1e4 * math.exp(0.125)),
        ("sum_over(2, bernoulli(1e-6) * 1e10)", 2e4),
        ("min(bernoulli(1e-6) * 1e10, 5e9)", 5e3),
        ("min(bernoulli(p) * 1e10, 5e9)", USUAL_MEAN * 50),
        ("min(bernoulli(1e-3) * bernoulli(1e-3) * 1e10, 5e9)", 5e3),
        ("min(sum_over(poisson(1e-6), huge), 1e9) * 5", 5e3),
        ("(poisson(1e-3) >= 2) * 1e10", 5e3),
        ("(bernoulli(0.999999) < 1) * 1e10", 1e4),
    ],
)
def test_a_rare_catastrophe_counts_wherever_it_stands(catastrophe, mean):
    result = against_insuring(f"usual + {catastrophe}")
    for output in (result.outputs[0], result.decision.options[0]):
        assert output.mean == pytest.approx(USUAL_MEAN + mean, abs=4 * output.mc_error)
        assert output.mc_error < 0.04 * output.mean
        assert output.is_beyond_draws
    assert result.decision.best == "insure"
    assert result.warnings == ()


def test_what_is_worth_knowing_allows_for_a_capped_rare_event():
    options = {"accept": "min(bernoulli(p) * 1e10, 1e9)", "insure": "1000"}
    decision = run({}, {"p": normal(1e-6, 2e-7)}, decision={"options": options}).decision
    assert decision.evppi[0].value == pytest.approx(200 * stats.norm.pdf(0), rel=0.2)


def test_a_rare_event_that_both_options_share_does_not_hide_a_small_lead():
    options = {"a": "usual + hit * 1e8", "b": "usual + hit * 0.9e8 + 0.05"}
    result = run({"hit": "bernoulli(1e-8)"}, INPUTS, decision={"options": options})
    assert (result.decision.best, result.decision.margin) == ("b", pytest.approx(0.05))


@pytest.mark.parametrize(
    ("catastrophe", "named"),
    [
        ("(flood > 4.75) * 1e10", "flood > 4.75 in risk.outputs.loss"),
        ("min(sum_over(2, bernoulli(1e-6) * 1e10), 5e9)", "bernoulli(1e-6) in risk.outputs.loss"),
        ("(poisson(1) > 9) * 1e11", "… > 9 in risk.outputs.loss"),
    ],
)
def test_without_a_mean_the_event_is_named_and_no_winner(catastrophe, named):
    result = against_insuring(f"usual + {catastrophe}")
    assert result.decision.best is None
    assert result.outputs[0].rare_events == (named,)
    assert all(named in warning for warning in result.warnings)


@pytest.mark.parametrize("harmless", ["(flood > 4.75) * 10", "(delay > 100) * 1e10", "(usual < 0)"])
def test_what_cannot_happen_or_cannot_matter_brings_no_warning(harmless):
    result = against_insuring(f"usual + {harmless}")
    assert (result.decision.best, result.warnings) == ("accept", ())


def test_a_formula_that_a_rare_event_breaks_has_no_mean():
    with pytest.raises(BadInput, match=r"finite number.*rare events made more frequent"):
        run({"y": "1 / (1 - bernoulli(1e-9))"})


def test_a_sound_mean_is_still_that_of_the_draws():
    outputs = {"y": "usual + bernoulli(0.1) * 1000", "z": "min(poisson(0.1) * 300, 500)"}
    plain = [np.mean(values) for values in draws(outputs, INPUTS).values()]
    assert [output.mean for output in run(outputs, INPUTS).outputs] == plain


@pytest.mark.parametrize(
    "loss", ["bernoulli(p_{v}) * cost_{v}", "min(poisson(p_{v}), 1) * cost_{v}"]
)
def test_a_rare_row_has_its_part_of_the_mean_and_of_the_tail(loss):
    rows = register(often=(0.5, 1000), never=(1e-7, 1e11))
    result = run({"y": f"sum({loss})"}, *rows, headline="y")
    never, often = result.contributions
    assert (never.mean, never.tail_mean) == pytest.approx((1e4, 2e5), rel=0.03)
    assert often.tail_mean == pytest.approx(1000, rel=0.01)
    assert never.mean + often.mean == pytest.approx(result.headline.mean)
    assert never.tail_mean + often.tail_mean == pytest.approx(result.headline.tail_mean)


@pytest.mark.parametrize(("cost", "best"), [(1e10, None), (1e3, "accept")])
def test_a_capped_coincidence_among_many_events_is_named_if_it_matters(cost, best):
    rows = register(**{f"r{n}": (0.02, 1) for n in range(100)})
    all_fail = " * ".join(["bernoulli(0.01)"] * 3)
    loss = f"max(sum(bernoulli(p_{{v}}) * cost_{{v}}) + {all_fail} * {cost}, 1)"
    decision = {"options": {"accept": "y", "insure": "1000"}}
    result = run({"y": loss}, *rows, decision=decision, draws=10_000)
    assert result.decision.best == best
    assert result.outputs[0].rare_events == (() if best else (f"{all_fail} in risk.outputs.y",))


def test_many_small_coincidences_are_seen_well_enough_between_them():
    rows = register(**{f"r{n}": (0.01, 1) for n in range(400)})
    loss = "min(sum(bernoulli(p_{v}) * bernoulli(0.02) * cost_{v}), 5)"
    result = run({"y": loss}, *rows, draws=10_000)
    assert (result.outputs[0].mean, result.warnings) == (pytest.approx(0.08, rel=0.15), ())


def test_a_tail_that_the_draws_cannot_reach_is_not_given():
    loss = "sum(sum_over(poisson(p_{v}), 1 + bernoulli(1e-8) * cost_{v}))"
    result = run({"y": loss}, *register(a=(0.5, 1e11)), headline="y")
    assert result.headline.mean == pytest.approx(500.5)
    assert (result.headline.tail_mean, result.contributions[0].tail_mean) == (None, None)
    assert "worst 5% of y is not given" in result.warnings[0]
