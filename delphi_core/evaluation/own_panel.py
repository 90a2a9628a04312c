"""Calibration of a user's own panel, on the `known:` quantities of their study."""

from dataclasses import replace

from delphi_core.errors import BadInput
from delphi_core.evaluation.answers import ExperimentRun, unweighted_by_truth
from delphi_core.evaluation.baselines import task_mean
from delphi_core.evaluation.calibration import Calibration, calibrate
from delphi_core.evaluation.datasets import KnownCell
from delphi_core.evaluation.scores import Scorer
from delphi_core.evaluation.verdicts import unjudged
from delphi_core.formatting import PROBABILITY
from delphi_core.grouping import grouped
from delphi_core.study.dependencies import Dependencies
from delphi_core.study.values import Study


def known_study(study: Study) -> Study:
    """The study cut down to its known quantities and those that their prompts depend on."""
    study = study.with_each_panel(unweighted_by_truth)
    needed = Dependencies(study).needed_for(cell.id for cell in _known_cells(study))
    # An override is a person's number, and it is the panel that is being scored.
    quantities = (replace(item, override=None) for item in needed)
    return replace(
        study,
        quantities=tuple(quantities),
        experiment="known",
        shares_answers=True,
        scenarios=(),
        risk=None,
    )


def score_known(study: Study, run: ExperimentRun | None) -> Calibration:
    """Score the run of `known_study(study)`, or with None the baseline alone.

    Each panel is scored on its own questions, so that a good one cannot hide a poor one.
    """
    by_panel = grouped((study.by_id[cell.id].panel, cell) for cell in _known_cells(study))
    return Calibration.joined(
        [_score_panel(study, name, tuple(cells), run) for name, cells in by_panel.items()]
    )


def _score_panel(
    study: Study, panel: str | None, cells: tuple[KnownCell, ...], run: ExperimentRun | None
) -> Calibration:
    name = f"{study.name} · {panel}" if panel else study.name
    units = {study.by_id[cell.id].unit for cell in cells}
    chances = frozenset(cell.id for cell in cells if study.by_id[cell.id].unit == PROBABILITY)
    scorer = Scorer(name, cells, units.pop() if len(units) == 1 else None, chances)
    means = task_mean(cells) if scorer.unit else {}
    beside = (scorer.points("task_mean", means),) if means else ()
    if run is None:
        return Calibration(None, (unjudged(name, None),), beside)
    own = replace(
        run.study,
        panel=run.study.panel_named(panel),
        quantities=tuple(replace(each, panel=None) for each in run.study.asked_of[panel]),
    )
    outcomes = {name: run.outcomes[name] for name in own.by_id}
    return calibrate(scorer, replace(run, study=own, outcomes=outcomes), beside, None)


def _known_cells(study: Study) -> tuple[KnownCell, ...]:
    cells = tuple(
        KnownCell(quantity.id, "", quantity.known)
        for quantity in study.quantities
        if quantity.known is not None and quantity.given is None
    )
    if not cells:
        raise BadInput(
            f"{study.path or study.name}: no question has a `known:` value to score the panel on."
        )
    return cells
