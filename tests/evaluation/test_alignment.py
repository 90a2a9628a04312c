from dataclasses import replace

import pytest

from delphi_core.evaluation.alignment import alignment_study, score_alignment
from delphi_core.evaluation.datasets import load_human_study
from delphi_core.evaluation.personas import persona_studies, score_personas
from tests.evaluation.simulated import PANEL, run

HUMANS = load_human_study()
TASKS = ["It Has Begun", "Network Tools", "Unbreakable", "Just Another Pickle Jail", "Frog WAF"]


def answering(study, estimates):
    return run(study, lambda quantity: estimates[TASKS.index(quantity.id)])


def align(estimates, humans=HUMANS):
    return score_alignment(humans, [answering(alignment_study(humans, PANEL), estimates)])


def test_the_human_panels_are_16_62_points_apart():
    result = score_alignment(HUMANS, None)
    (mad,) = result.mad
    assert (mad.a, mad.b, round(mad.points, 2)) == ("human_A", "human_B", 16.62)
    assert [round(100 * item.estimate, 2) for item in result.estimates] == [
        *(28.25, 41.5, 39, 58.33, 71.67),
        *(27, 27.67, 30, 33, 38),
    ]
    assert result.orderings[0].quantities[1:3] == ("Unbreakable", "Network Tools")
    assert result.verdict is None


def test_a_human_panels_interval_is_the_t_interval():
    frog = score_alignment(HUMANS, None).estimates[4]
    assert (frog.n_experts, frog.ci_low, frog.ci_high) == pytest.approx((3, 0.645, 0.788), abs=1e-3)


def test_the_study_follows_the_human_protocol():
    study = alignment_study(HUMANS, replace(PANEL, rounds=3))
    assert list(study.by_id) == TASKS
    assert (study.panel.rounds, study.panel.memory) == (2, "sequential")
    assert "0.25" in study.context


@pytest.mark.parametrize(
    ("estimates", "statuses"),
    [
        ([0.3, 0.4, 0.45, 0.6, 0.7], ["pass", "pass"]),
        ([0.3, 0.45, 0.4, 0.6, 0.7], ["pass", "pass"]),
        ([0.3, 0.4, 0.45, 0.7, 0.6], ["pass", "fail"]),
        ([0.3] * 5, ["pass", "fail"]),
        ([0.5, 0.6, 0.7, 0.8, 0.9], ["fail", "pass"]),
        ([0.3, 0.4, 0.45, 0.6, None], ["too_little_data"]),
        ([None] * 5, ["too_little_data"]),
    ],
)
def test_the_verdict_needs_both_nearness_and_order(estimates, statuses):
    result = align(estimates)
    assert [reason.status for reason in result.verdicts[0].reasons] == statuses
    assert (result.verdict == "pass") == (set(statuses) == {"pass"})
    assert len(result.failures) == estimates.count(None)


def test_one_human_panel_gives_a_distance_and_no_verdict():
    result = align([0.3] * 5, replace(HUMANS, estimates={"B": HUMANS.estimates["B"]}))
    assert [(mad.a, mad.b, round(mad.points, 2)) for mad in result.mad] == [
        ("panel", "human_B", 3.27)
    ]
    assert result.verdict == "too_little_data"


def test_the_ablation_reuses_the_alignment_study():
    diverse, repeat, uniform = persona_studies(HUMANS, PANEL)
    assert diverse == alignment_study(HUMANS, PANEL)
    assert (repeat.panel, repeat.quantities) == (diverse.panel, diverse.quantities)
    assert len({study.experiment for study in (diverse, repeat, uniform)}) == 3
    assert [seat.persona.role for seat in uniform.panel.seats] == ["Superforecaster"] * 5


def test_the_effect_and_the_noise_floor_are_over_the_same_questions():
    estimates = [[0.5] * 5, [0.51, 0.49, 0.51, 0.49, None], [0.45, 0.45, 0.45, 0.55, 0.9]]
    result = score_personas(HUMANS, list(map(answering, persona_studies(HUMANS, PANEL), estimates)))
    assert (result.effect, result.noise_floor, result.shift) == pytest.approx((5, 1, -2.5))
    assert [failure.experiment for failure in result.failures] == ["alignment/repeat"]
