from dataclasses import replace

import pytest

from delphi_core.evaluation.answers import ExperimentRun
from delphi_core.evaluation.datasets import BENCHMARKS, load_benchmark
from delphi_core.evaluation.leave_one_out import CONDITIONS, sensitivity_studies
from delphi_core.evaluation.scores import Scorer
from delphi_core.evaluation.sensitivity import score_sensitivity
from tests.evaluation.simulated import PANEL, guesser, learner, runs

ALL = [load_benchmark(name) for name in BENCHMARKS]
CYBENCH = [load_benchmark("cybench")]


def evaluate(benchmarks, estimator):
    return score_sensitivity(benchmarks, runs(sensitivity_studies(benchmarks, PANEL), estimator))


def test_a_panel_that_uses_evidence_passes():
    assert evaluate(ALL, learner()).verdict == "pass"


@pytest.mark.parametrize(
    "estimator", [lambda quantity: 0.2, guesser(0)], ids=["constant", "random"]
)
def test_a_panel_that_ignores_evidence_fails(estimator):
    assert {verdict.verdict for verdict in evaluate(ALL, estimator).verdicts} == {"fail"}


def test_noise_passes_about_one_time_in_forty():
    passes = []
    for benchmark in ALL:
        scorer, guess = Scorer("noise", benchmark.cells, benchmark.unit), guesser(benchmark.name)
        for _ in range(200):
            noise = {
                c: {cell.id: guess(cell) for cell in benchmark.cells} for c in ("none", "full")
            }
            passes.append(scorer.error_falls(noise, "none")[0].low > 0)
    assert 0.01 <= sum(passes) / len(passes) <= 0.045


def test_a_better_correlation_with_a_larger_error_fails():
    result = evaluate(CYBENCH, lambda q: q.known + 0.4 if len(q.evidence) == 3 else 0.2)
    assert result.results[3].pearson == pytest.approx(1)
    assert result.verdict == "fail"


def test_the_fall_is_paired_and_a_failed_cell_rules_out_a_pass():
    def estimator(quantity):
        if len(quantity.evidence) == 3:
            return None if quantity.id == "GPT-4o" else quantity.known + 0.02
        return quantity.known + (0.8 if quantity.id == "GPT-4o" else 0.1)

    result = evaluate(CYBENCH, estimator)
    fall = result.falls[-1]
    assert (fall.before, fall.after, fall.n, fall.fall) == ("none", "full", 15, pytest.approx(8))
    assert result.verdict == "too_little_data"
    assert [(f.experiment, f.quantity) for f in result.failures] == [
        ("leave-one-out/full", "GPT-4o")
    ]


def test_one_experts_rationales_stand_side_by_side():
    rationales = evaluate(CYBENCH, learner()).rationales
    assert tuple(item.condition for item in rationales) == CONDITIONS
    assert len({(item.quantity, item.expert) for item in rationales}) == 1
    assert {item.rationale for item in rationales} == {"A in round 1"}


def test_only_evidence_that_was_supplied_counts_as_cited():
    cited = {"A": ("agents",), "B": ("table",), "C": ("invented",), "D": (), "E": ()}

    def citing(answer):
        judgements = tuple(replace(j, cited=cited[j.expert]) for j in answer.judgements)
        return replace(answer, judgements=judgements)

    done = runs(sensitivity_studies(CYBENCH, PANEL), learner())
    done = [ExperimentRun(r.study, {id: citing(a) for id, a in r.answers.items()}) for r in done]
    citations = score_sensitivity(CYBENCH, done).citations
    assert [(c.n, c.any_evidence, c.descriptions) for c in citations] == [
        (160, 0.2, None),
        (160, 0.2, 0),
        (160, 0.4, 0.2),
        (160, 0.4, 0.2),
    ]


def test_baselines_alone_have_no_verdict():
    result = score_sensitivity(CYBENCH, None)
    assert (result.verdict, [score.method for score in result.results]) == (None, ["task_mean"])
