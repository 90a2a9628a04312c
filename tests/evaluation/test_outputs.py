import io
import json
from dataclasses import asdict, astuple, replace

import pytest
from matplotlib.figure import Figure

from delphi_core.evaluation.alignment import score_alignment
from delphi_core.evaluation.calibration import score_calibration
from delphi_core.evaluation.datasets import Described, KnownCell, load_benchmark, load_human_study
from delphi_core.evaluation.leave_one_out import sensitivity_studies
from delphi_core.evaluation.personas import persona_studies, score_personas
from delphi_core.evaluation.sensitivity import score_sensitivity
from delphi_core.providers.model import SMALL_MODEL_WARNING
from delphi_core.report.evaluation_figures import (
    alignment_figure,
    calibration_figure,
    sensitivity_figure,
    write_figure,
)
from delphi_core.study.seating import DEFAULT_MODEL
from tests.evaluation.simulated import PANEL, guesser, runs

BOUNTYBENCH, HUMANS = load_benchmark("bountybench"), load_human_study()
FIGURES = [calibration_figure, sensitivity_figure, alignment_figure, alignment_figure]


def evaluations(estimator, benchmark=BOUNTYBENCH, humans=HUMANS):
    done = runs(sensitivity_studies([benchmark], PANEL) + persona_studies(humans, PANEL), estimator)
    return [
        score_calibration([benchmark], done),
        score_sensitivity([benchmark], done),
        score_alignment(humans, done),
        score_personas(humans, done),
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimate", [0.2, None], ids=["constant", "failing"])
def test_undefined_scores_still_give_json_rows_and_figures(estimate):
    for result, draw in zip(evaluations(lambda quantity: estimate), FIGURES, strict=True):
        assert "NaN" not in json.dumps(asdict(result))
        keys = [astuple(row)[:5] for row in result.metrics()]
        assert len(set(keys)) == len(keys) > 0
        draw(result).savefig(io.BytesIO(), format="svg")


def test_rows_carry_the_scores_and_the_verdict():
    calibration, _, alignment, _ = evaluations(guesser(0))
    rows = {(row.method, row.metric): row for row in calibration.metrics()}
    score = calibration.results[0]
    assert astuple(rows["panel", "mae"])[5:] == (score.mae, score.mae_low, score.mae_high, 30)
    assert rows["panel", "passed"].value == 0
    _, error, coverage = (reason.text for reason in calibration.verdicts[0].reasons)
    assert f"The MAE is {score.mae:.4g} " in error
    assert f"p = {score.coverage_p:.4g}," in coverage
    assert "no more than the 16.62 between" in alignment.verdicts[0].reasons[0].text
    rows = {(row.method, row.metric): row for row in alignment.metrics()}
    assert rows["human_A vs human_B", "mad"].value == pytest.approx(16.62, abs=0.005)


def test_figures_plot_the_results():
    calibration, sensitivity, alignment, _ = evaluations(guesser(0))
    (axes,) = calibration_figure(calibration).axes
    drawn = [tuple(point) for dots in axes.collections[1::2] for point in dots.get_offsets()]
    assert sorted(drawn) == sorted(
        (100 * item.actual, 100 * item.estimate) for item in calibration.predictions
    )
    bars = [bar.get_height() for bar in sensitivity_figure(sensitivity).axes[0].patches]
    assert bars == [score.pearson for score in sensitivity.results[:4]]
    bars = [bar.get_height() for bar in alignment_figure(alignment).axes[0].patches]
    assert bars == [100 * item.estimate for item in alignment.estimates]


def test_dollar_signs_stay_text():
    # As mathematics this would not parse, and drawing would raise.
    text = r"$\nope{$"
    benchmark = replace(
        BOUNTYBENCH,
        name=text,
        unit=text,
        tasks=(Described(text), *BOUNTYBENCH.tasks[1:]),
        cells=tuple(
            KnownCell(c.subject, c.task.replace("Detect", text), c.value) for c in BOUNTYBENCH.cells
        ),
    )
    quantity = replace(HUMANS.quantities[0], id=text, unit=text)
    humans = replace(HUMANS, name=text, quantities=(quantity,), estimates={text: {text: (0.2,)}})
    for result, draw in zip(evaluations(guesser(0), benchmark, humans), FIGURES, strict=True):
        picture = io.StringIO()
        draw(result).savefig(picture, format="svg")
        assert text in picture.getvalue()


def test_a_small_models_figure_carries_its_warning(tmp_path, monkeypatch):
    captions = []
    monkeypatch.setattr(
        Figure, "savefig", lambda self, *_, **__: captions.append(self.get_supxlabel())
    )
    result = replace(score_alignment(load_human_study(), None), models=(DEFAULT_MODEL.name,))
    path = write_figure(result, tmp_path, ["alignment"])
    assert path.name == "alignment-smollm2-360m-instruct.png"
    assert captions == [f"{DEFAULT_MODEL}\n{SMALL_MODEL_WARNING}"]
