"""Effective experts, scores without a unit, and outcomes among known values."""

import math
from dataclasses import replace

import pytest

from benchmarks.adaptive import _sitting, read_record
from delphi_cli.evaluation_output import print_calibration
from delphi_core.evaluation.answers import ExperimentRun, ExpertAnswer, PanelAnswer
from delphi_core.evaluation.own_panel import known_study, score_known
from delphi_core.stats.scoring import brier, count_range, effective_experts
from delphi_core.stats.support import Support
from delphi_core.study.values import Quantity, Study
from tests.evaluation.simulated import PANEL, guesser, run
from tests.reference import reference

LOG = Support(0, math.inf, "log")


def test_worked_numbers():
    assert effective_experts(5, 0.5) == pytest.approx(5 / 3)
    assert effective_experts(2, -1) is None
    assert brier([0.1, 0.7], [0, 1]) == pytest.approx((0.05, 0.25))
    assert count_range([0.5] * 10) == (2, 8)
    assert count_range([1, 1, 0]) == (2, 2)


def scored(quantities, estimates_for, panel=PANEL):
    """Each expert says a value, with a factor of two either way. The result is A's answer."""
    study = Study("own", panel, tuple(quantities))

    def answer(place, quantity):
        values = zip("ABC", estimates_for(place, quantity.known), strict=False)
        said = tuple(ExpertAnswer(who, 1, x / 2, x, x * 2) for who, x in values)
        return PanelAnswer(said[0].estimate, said[0].low, said[0].high, judgements=said)

    outcomes = {quantity.id: answer(place, quantity) for place, quantity in enumerate(quantities)}
    return score_known(study, ExperimentRun(known_study(study), outcomes))


def amounts(support=LOG, units=("USD", "days")):
    return [Quantity(f"q{n}", "?", units[n % 2], support, known=10.0**n) for n in range(8)]


@pytest.mark.parametrize("support", [LOG, Support()])
def test_experts_who_err_alike_count_as_one_and_get_advice(support):
    result = scored(amounts(support), lambda n, truth: [truth * 1.5 ** (-1) ** n] * 3)
    (worth,) = result.worth
    assert (result.effective_experts, worth.experts) == (pytest.approx(1), 3)
    assert [s.scaled_error for s in worth.stages] == pytest.approx([math.log(1.5)] * 3)
    assert worth.stages[0].scaled_interval_score == pytest.approx(math.log(4))
    assert "different makers" in worth.findings[-1]
    assert "panel.adaptive" in worth.findings[-1]


def test_independent_experts_count_in_full():
    result = scored(amounts(), lambda n, x: [x * 1.5 ** (-1) ** (n >> bit) for bit in range(3)])
    (worth,) = result.worth
    assert result.effective_experts == pytest.approx(3)
    assert worth.stages[1].scaled_error < worth.stages[0].scaled_error
    assert len(worth.findings) == 1


def test_weights_do_not_pass_for_deliberation():
    seats = tuple(replace(seat, weight=float(seat.label == "A")) for seat in PANEL.seats)
    result = scored(amounts(), lambda _, x: [1.5 * x, 9 * x, 20 * x], replace(PANEL, seats=seats))
    _, first, whole = result.worth[0].stages
    assert [first.scaled_error, whole.scaled_error] == pytest.approx([math.log(1.5)] * 2)
    assert first.scaled_interval_score == pytest.approx(whole.scaled_interval_score)


def test_in_one_linear_unit_the_errors_are_correlated_as_they_are():
    quantities = [replace(q, known=100.0 + n) for n, q in enumerate(amounts(Support(), ["d"] * 2))]
    result = scored(quantities, lambda n, x: [x + n, x + 10 * n - 50])
    assert result.worth[0].correlation == pytest.approx(1, abs=1e-12)


def test_one_expert_has_no_correlation():
    assert scored(amounts(), lambda n, truth: [truth + 1]).effective_experts is None


def test_the_recorded_panel_counts_as_one_expert():
    study, record = read_record(reference("seeds"))
    study = study.with_each_panel(lambda panel: replace(panel, pool="logodds"))
    outcomes = {}
    for name, transcript in record.items():
        sitting = _sitting(study.by_id[name], study.panel, transcript)
        said = tuple(
            ExpertAnswer(r.seat, r.round, r.low, r.estimate, r.high)
            for r in sitting.replies
            if r.seat != "mediator"
        )
        result = sitting.result
        outcomes[name] = PanelAnswer(result.estimate, result.p05, result.p95, judgements=said)
    (worth,) = score_known(study, ExperimentRun(known_study(study), outcomes)).worth
    assert (worth.correlation, worth.effective_experts) == pytest.approx((0.9459, 1.045), abs=5e-4)
    errors = [stage.scaled_error for stage in worth.stages]
    assert errors == pytest.approx([0.1493, 0.1453, 0.1480], abs=5e-5)


def of_events(values, estimator, others=()):
    quantities = (Quantity(f"e{n}", "?", known=value) for n, value in enumerate(values))
    study = Study("own", PANEL, (*quantities, *others))
    return score_known(study, run(known_study(study), estimator, 0.02))


def sharp(quantity):
    return {0: 0.05, 1: 0.95}.get(quantity.known, quantity.known)


def test_outcomes_get_a_brier_score_and_no_coverage(capsys):
    result = of_events([0, 1] * 4, sharp)
    score = result.results[0]
    assert (score.events, score.coverage, result.verdict) == (8, None, "pass")
    assert (score.brier, score.brier_skill) == pytest.approx((0.0025, 0.99))
    assert (result.effective_experts, result.worth[0].findings) == (None, ())
    print_calibration(result)
    assert "Brier score" in capsys.readouterr().out


@pytest.mark.parametrize("estimator", [lambda q: 0.5, lambda q: 1 - sharp(q), guesser(0)])
def test_outcomes_fail_a_panel_without_skill(estimator):
    assert of_events([0, 1] * 10, estimator).verdict == "fail"


def test_outcomes_that_are_all_alike_or_few_give_no_verdict():
    assert of_events([0] * 9, sharp).verdict == "too_little_data"
    assert of_events([0, 1] * 3, sharp).verdict == "too_little_data"


def test_amounts_beside_outcomes_keep_their_own_coverage():
    costs = [replace(q, known=q.known + 1) for q in amounts()]
    result = of_events([0, 1] * 4, sharp, costs)
    score = result.results[0]
    assert (score.n, score.events, score.coverage, result.verdict) == (16, 8, 1, "pass")
    assert of_events([0, 1] * 4, lambda q: min(sharp(q), 0.95), costs).verdict == "fail"


def test_a_zero_among_shares_is_counted_and_has_no_logit():
    result = of_events([0, 0.2, 0.4, 0.6], sharp)
    score, (worth,) = result.results[0], result.worth
    assert (score.n, score.events, score.brier, score.coverage) == (4, 0, None, 0.75)
    assert (worth.n, worth.stages[0].scaled_error) == (3, pytest.approx(0))
    assert "leave out 1 of 4" in worth.findings[0]
