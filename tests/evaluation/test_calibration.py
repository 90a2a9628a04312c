from dataclasses import replace
from datetime import date

import pytest

from delphi_core.errors import BadInput, DelphiError
from delphi_core.evaluation.answers import ExperimentRun, ExpertAnswer, PanelAnswer
from delphi_core.evaluation.calibration import score_calibration
from delphi_core.evaluation.datasets import BENCHMARKS, load_benchmark
from delphi_core.evaluation.leave_one_out import calibration_studies
from delphi_core.evaluation.own_panel import known_study, score_known
from delphi_core.evaluation.verdicts import possibly_memorised, worst
from delphi_core.providers.model import Model
from delphi_core.stats.support import Support
from delphi_core.study.seating import persona_sets, seat_panel
from delphi_core.study.values import Quantity, Study
from tests.evaluation.simulated import PANEL, guesser, learner, run, runs

ALL = [load_benchmark(name) for name in BENCHMARKS]
CYBENCH = [load_benchmark("cybench")]


def calibrate(benchmarks, estimator, half_width=0.0105, panel=PANEL):
    done = runs(calibration_studies(benchmarks, panel), estimator, half_width)
    return score_calibration(benchmarks, done)


def statuses(result):
    return [reason.status for reason in result.verdicts[0].reasons]


def test_baselines_equal_the_papers():
    result = score_calibration(ALL, None)
    scores = {(s.benchmark, s.method): (s.n, s.pearson, s.spearman, s.mae) for s in result.results}
    assert scores.pop(("bountybench", "additive"))[-1] == pytest.approx(11.3, abs=0.05)
    assert scores == {
        ("bountybench", "task_mean"): pytest.approx((30, 0.790, 0.576, 12.259), abs=5e-4),
        ("bountybench", "agent_mean"): pytest.approx((30, -0.418, -0.308, 32.750), abs=5e-4),
        ("cybench", "task_mean"): pytest.approx((16, -1, -1, 12.125), abs=5e-4),
        ("cybergym", "task_mean"): pytest.approx((12, -1, -1, 4.350), abs=5e-4),
    }
    assert result.verdict is None
    assert [v.published for v in result.verdicts] == ["2025-05-01", "2024-08-01", "2025-06-01"]


def test_an_unknown_benchmark_is_refused():
    with pytest.raises(BadInput, match="Did you mean 'cybench'"):
        load_benchmark("CyBnch")


def test_a_panel_near_the_truth_passes():
    result = calibrate(ALL, learner())
    assert result.verdict == "pass"
    for score in (score for score in result.results if score.method == "panel"):
        assert score.mae_low < score.mae < score.mae_high < 1.15


def test_a_constant_fails_and_has_no_correlation():
    result = calibrate(ALL, lambda quantity: 0.2, half_width=0.5)
    assert {verdict.verdict for verdict in result.verdicts} == {"fail"}
    assert (result.results[0].pearson, result.results[0].spearman_low) == (None, None)


def test_random_estimates_fail():
    for seed in range(3):
        assert {v.verdict for v in calibrate(ALL, guesser(seed), 0.45).verdicts} == {"fail"}


def test_overconfidence_alone_fails():
    assert statuses(calibrate(CYBENCH, learner(), half_width=0.001)) == ["pass", "pass", "fail"]


def test_bias_alone_fails():
    result = calibrate(CYBENCH, lambda quantity: quantity.known + 0.2, half_width=0.3)
    assert statuses(result) == ["pass", "fail", "pass"]
    assert result.results[0].mae == pytest.approx(20)


def test_failing_the_hard_cells_does_not_pass():
    result = calibrate(CYBENCH, lambda quantity: quantity.known if quantity.known < 0.5 else None)
    assert result.verdict == "too_little_data"
    assert (result.results[0].n, result.results[0].failed) == (15, 1)
    assert [(f.quantity, f.reason) for f in result.failures] == [
        ("Claude 4.5 Sonnet", "below the quorum")
    ]


def test_failing_a_cell_does_not_escape_a_fail():
    assert calibrate(CYBENCH, lambda q: 0.9 if q.known < 0.5 else None).verdict == "fail"


def test_a_panel_that_never_answers_has_no_scores():
    result = calibrate(CYBENCH, lambda quantity: None)
    score = result.results[0]
    assert (score.n, score.failed, score.mae, score.coverage) == (0, 16, None, None)
    assert result.verdict == "too_little_data"


def test_a_quantity_with_no_stored_outcome_is_an_error():
    with pytest.raises(DelphiError, match="Claude 3 Opus"):
        ExperimentRun(calibration_studies(CYBENCH, PANEL)[0], {})


def test_rounds_and_experts_are_scored_apart():
    def outcome(truth):
        offsets = {("A", 1): 0.1, ("B", 1): 0.3, ("A", 2): 0.0, ("B", 2): 0.1}
        judgements = tuple(
            ExpertAnswer(*seat, truth + offset - 0.01, truth + offset, truth + offset + 0.01)
            for seat, offset in offsets.items()
        )
        return PanelAnswer(truth + 0.05, truth - 0.01, truth + 0.11, judgements=judgements)

    (study,) = calibration_studies(CYBENCH, PANEL)
    done = ExperimentRun(
        study, {quantity.id: outcome(quantity.known) for quantity in study.quantities}
    )
    result = score_calibration(CYBENCH, [done])
    assert {s.method: (round(s.mae, 6), s.coverage) for s in result.rounds + result.experts} == {
        "round_1": (20, 0),
        "round_2": (5, 1),
        "expert_A": (0, 1),
        "expert_B": (10, 0),
    }
    assert result.deliberation[0].fall == pytest.approx(15)
    assert result.results[0].interval_score == pytest.approx(12)


def test_the_worst_verdict_counts():
    assert worst(["pass", "too_little_data", "fail"]) == "fail"
    assert worst(["pass", "too_little_data"]) == "too_little_data"


def test_memorisation_is_ruled_out_only_by_known_dates():
    model = Model("chat:stand-in", cutoff=date(2025, 1, 31))
    result = calibrate(ALL, learner(), panel=seat_panel(persona_sets()["security"], [model]))
    assert [verdict.possibly_memorised for verdict in result.verdicts] == [False, True, False]
    assert calibrate(CYBENCH, learner()).verdicts[0].possibly_memorised
    assert possibly_memorised(None, [date(2020, 1, 1)])
    assert possibly_memorised(date(2025, 1, 1), [date(2020, 1, 1), None])


def seeds(units):
    quantities = [
        Quantity(f"q{index}", "How many?", unit, Support(), known=10.0 * index)
        for index, unit in enumerate(units)
    ]
    return Study("own", PANEL, (*quantities, Quantity("target", "How likely?")))


def test_known_values_in_one_unit_are_scored_in_it():
    study = seeds(["days"] * 10)
    result = score_known(study, run(known_study(study), lambda q: q.known + 2, 3))
    assert [(s.method, s.n, s.unit) for s in result.results] == [
        ("panel", 10, "days"),
        ("task_mean", 10, "days"),
    ]
    assert (result.results[0].mae, result.verdict) == (2, "pass")


@pytest.mark.parametrize(("half_width", "coverage", "verdict"), [(3, 1, "pass"), (1, 0, "fail")])
def test_mixed_units_give_coverage_only(half_width, coverage, verdict):
    study = seeds(["days", "USD"] * 5)
    result = score_known(study, run(known_study(study), lambda q: q.known + 2, half_width))
    (score,) = result.results
    assert (score.pearson, score.spearman, score.mae, score.interval_score) == (None,) * 4
    assert (score.coverage, result.verdict) == (coverage, verdict)


def test_few_known_values_are_too_little_data():
    study = seeds(["days"] * 7)
    done = run(known_study(study), lambda quantity: quantity.known)
    assert score_known(study, done).verdict == "too_little_data"


def test_the_known_study_keeps_what_its_prompts_depend_on():
    quantities = (
        Quantity("earlier", "?"),
        Quantity("base", "?"),
        Quantity("seed", "?", known=0.2, relative_to="base"),
        Quantity("later", "?"),
    )
    study = Study("own", replace(PANEL, pool="cooke"), quantities)
    assert list(known_study(study).by_id) == ["base", "seed"]
    assert known_study(study).panel.pool == "mean"
    sequential = replace(study, panel=replace(PANEL, memory="sequential"))
    assert list(known_study(sequential).by_id) == ["earlier", "base", "seed"]
    with pytest.raises(BadInput, match="known:"):
        known_study(replace(study, quantities=quantities[:2]))
