"""Rankings and the value of information, against closed forms."""

import math

import pytest
from scipy import integrate, stats

from delphi_core.study.values import Quantity
from tests.risk.models import chance, lognormal, normal, point, run

PHI_0 = 1 / math.sqrt(2 * math.pi)
SPLIT = {"A": normal(-1, 0.1), "B": normal(1, 0.1)}


def shares(formula, inputs, quantities=()):
    (output,) = run({"y": formula}, inputs, quantities, draws=100_000).outputs
    return {"+".join(entry.quantities): entry.share for entry in output.ranking}


def decide(options, inputs, outputs=None, **settings):
    return run(outputs or {}, inputs, decision={"options": options}, **settings).decision


def evppi(decision):
    return {"+".join(entry.quantities): entry.value for entry in decision.evppi}


def test_shares_of_a_sum():
    found = shares("a + 2 * b + 0 * c", dict.fromkeys("abc", normal(0, 1)))
    assert list(found) == ["b", "a", "c"]
    assert found == pytest.approx({"a": 0.2, "b": 0.8, "c": 0}, abs=0.01)


def test_shares_of_a_product_leave_room_for_the_interaction():
    total = math.expm1(0.3**2 + 0.6**2)
    exact = {"a": math.expm1(0.3**2) / total, "b": math.expm1(0.6**2) / total}
    found = shares("a * b", {"a": lognormal(1, 0.3), "b": lognormal(1, 0.6)})
    assert found == pytest.approx(exact, abs=0.02)


def test_a_share_need_not_be_monotone():
    found = shares("a ** 2 + b", dict.fromkeys("ab", normal(0, 1)))
    assert found == pytest.approx({"a": 2 / 3, "b": 1 / 3}, abs=0.02)


def test_an_input_gets_no_credit_for_its_experts_other_opinions():
    inputs = {"a": SPLIT, "idle": SPLIT}
    assert shares("a + 0 * idle", inputs) == pytest.approx({"a": 1, "idle": 0}, abs=0.01)
    found = evppi(decide({"wait": "0", "act": "a + 0 * idle"}, inputs))
    assert found == pytest.approx({"a": 0.5, "idle": 0}, abs=0.02)


def test_tied_quantities_are_ranked_together():
    tied = [Quantity("b", "", relative_to="a")]
    found = shares("a + b + c", dict.fromkeys("abc", normal(0, 1)), tied)
    assert found == pytest.approx({"a+b": 0.8, "c": 0.2}, abs=0.01)


def test_a_cost_drawn_per_event_counts_only_for_its_experts_disagreement():
    cost = {"A": normal(-1, 2), "B": normal(1, 2)}
    (entry,) = run({"y": "sum_over(4, c)"}, {"c": cost}).outputs[0].ranking
    assert entry.per_event
    assert entry.share == pytest.approx(16 / (16 + 16), abs=4 * entry.mc_error)
    assert entry.mc_error < 0.01


def test_a_model_that_needs_one_expert_per_draw_loses_only_its_ranking():
    inputs = {"a": {"A": point(2), "B": point(5)}, "b": {"A": point(1), "B": point(4)}}
    result = run({"y": "sqrt(a - b)"}, inputs)
    assert (result.outputs[0].mean, result.outputs[0].ranking) == (1, ())
    assert "Single inputs cannot be judged" in result.warnings[0]


def test_normal_losses():
    def unit_loss(gap, sd):
        return sd * stats.norm.pdf(gap / sd) - gap * stats.norm.sf(gap / sd)

    inputs = {"a": normal(0.5, 2), "b": normal(0, 1)}
    decision = decide({"act": "a + b", "wait": "0", "worse": "9"}, inputs, draws=100_000)
    assert (decision.best, decision.margin) == ("wait", pytest.approx(0.5, abs=0.03))
    assert decision.evpi.value == pytest.approx(unit_loss(0.5, math.sqrt(5)), rel=0.02)
    exact = {"a": unit_loss(0.5, 2), "b": unit_loss(0.5, 1)}
    assert evppi(decision) == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize(
    "loss",
    ["bernoulli(0.1) * 100", "min(bernoulli(0.1) * 200, 100)", "sum_over(poisson(0.5), c)"],
)
def test_knowing_the_inputs_is_not_knowing_the_dice(loss):
    decision = decide({"accept": loss, "insure": "20"}, {"c": lognormal(15, 0.5)})
    assert decision.best == "accept"
    assert decision.evpi.value < 0.01


@pytest.mark.parametrize(
    "loss",
    [
        "bernoulli(p) * 100",
        "sum_over(poisson(p), c)",
        "min(bernoulli(p) * 500, 100)",
        "hit * hit * 100",
    ],
)
def test_the_value_of_knowing_an_events_probability(loss):
    belief = chance(0.05, 0.2, 0.5)
    levels = stats.uniform.ppf([(n + 0.5) / 2000 for n in range(2000)])
    expected_losses = [100 * belief.quantile(level) for level in levels]
    informed = integrate.trapezoid([min(each, 20) for each in expected_losses], levels)
    inputs = {"p": belief, "c": normal(100, 30)}
    decision = decide({"accept": loss, "insure": "20"}, inputs, {"hit": "bernoulli(p)"})
    assert decision.best == "insure"
    assert decision.evpi.value == pytest.approx(20 - informed, rel=0.06)
    assert evppi(decision)["p"] == pytest.approx(20 - informed, rel=0.08)


def test_a_rare_event_is_averaged_out_exactly():
    decision = decide({"accept": "bernoulli(p) * 1e9", "avoid": "1000"}, {"p": normal(1e-6, 1e-7)})
    assert decision.evpi.low < 100 * PHI_0 < decision.evpi.high < 1.05 * decision.evpi.low


def test_a_tie_is_not_called_a_win():
    result = run({}, {"a": normal(0, 1)}, decision={"options": {"x": "a", "y": "a"}})
    assert "too close to tell apart" in result.warnings[0]
    assert result.decision.evpi.value == 0
