"""What `evaluate calibration` says of adaptive panels."""

import math

import pytest

import scalable_delphi as delphi
from benchmarks.adaptive import read_record, replayed
from delphi_cli.evaluation_output import print_calibration
from tests.engine.test_adaptive import respond
from tests.project import MODEL, question
from tests.reference import reference

KNOWN = [question("a", known=0.25), question("split", known=0.01)]
PRICES = {MODEL: {"input_price": 1, "output_price": 2}}


def logit(p):
    return math.log(p / (1 - p))


def test_the_replay_of_a_full_panel_is_what_an_adaptive_one_then_does(project, server, capsys):
    server.respond = respond
    project.study(KNOWN, models=PRICES)
    full = delphi.evaluate_calibration(study="study.yaml")
    (saving,) = full.adaptive
    assert (len(server.calls), saving.n, saving.stopped_early) == (22, 2, 1)
    assert (saving.full.calls, saving.full.cost_usd) == (22, pytest.approx(full.cost_usd))
    assert saving.full.mae == pytest.approx(full.results[0].mae)
    errors = logit(0.25) - logit(0.201), logit(0.4) - logit(0.01)
    assert (saving.adaptive.covered, saving.adaptive.scaled_error) == (
        1,
        pytest.approx(sum(errors) / 2),
    )
    stored = dict(
        project.rows("SELECT metric, value FROM evaluation_scores WHERE method = 'adaptive'")
    )
    assert (stored["calls"], stored["full_calls"], stored["mae"]) == (14, 22, saving.score.mae)
    print_calibration(full)
    assert "1 of 2 panels would have stopped early" in capsys.readouterr().out

    project.study(KNOWN, {"adaptive": True}, models=PRICES)
    real = delphi.evaluate_calibration(study="study.yaml", warehouse="other.duckdb")
    assert (real.calls, real.results[0].mae) == (saving.adaptive.calls, saving.score.mae)
    assert real.cost_usd == pytest.approx(saving.adaptive.cost_usd)
    assert real.adaptive == ()
    assert [score.n for score in real.rounds + real.experts] == [2, 2, 2, 2, 2, 1, 1]
    assert not any(score.failed for score in real.rounds + real.experts)


def test_on_the_recorded_panel_it_costs_a_third_and_scores_the_same():
    study, record = read_record(reference("seeds"))
    full, adaptive = (replayed(study, record, is_adaptive=choice) for choice in (False, True))
    assert (full.calls, full.scaled_error) == (330, pytest.approx(0.148, abs=5e-4))
    assert adaptive.calls <= 4.5 * len(record)
    assert adaptive.scaled_error <= 1.03 * full.scaled_error
    assert adaptive.covered >= full.covered - 1
