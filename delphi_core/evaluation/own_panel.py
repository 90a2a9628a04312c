"""Calibration of a user's own panel, on the `known:` quantities of their study."""

from dataclasses import replace

from delphi_core.errors import BadInput
from delphi_core.evaluation.answers import ExperimentRun, unweighted_by_truth
from delphi_core.evaluation.baselines import task_mean
from delphi_core.evaluation.calibration import Calibration, calibrate
from delphi_core.evaluation.datasets import KnownCell
from delphi_core.evaluation.scores import Scorer
from delphi_core.evaluation.verdicts import unjudged
from delphi_core.study.values import Study


def known_study(study: Study) -> Study:
    """The study cut down to its known quantities and those that their prompts depend on."""
    needed = {cell.id for cell in _known_cells(study)}
    if study.panel.memory == "sequential":
        ids = list(study.by_id)
        needed = set(ids[: 1 + max(place for place, id in enumerate(ids) if id in needed)])
    unvisited = list(needed)
    while unvisited:
        followed = study.by_id[unvisited.pop()].relative_to
        if followed and followed not in needed:
            needed.add(followed)
            unvisited.append(followed)
    # An override is a person's number, and it is the panel that is being scored.
    quantities = (replace(item, override=None) for item in study.quantities if item.id in needed)
    return replace(
        study,
        panel=unweighted_by_truth(study.panel),
        quantities=tuple(quantities),
        experiment="known",
        shares_answers=True,
        scenarios=(),
        risk=None,
    )


def score_known(study: Study, run: ExperimentRun | None) -> Calibration:
    """Score the run of `known_study(study)`, or with None the baseline alone."""
    cells = _known_cells(study)
    units = {study.by_id[cell.id].unit for cell in cells}
    scorer = Scorer(study.name, cells, units.pop() if len(units) == 1 else None)
    means = task_mean(cells) if scorer.unit else {}
    beside = (scorer.points("task_mean", means),) if means else ()
    if run is None:
        return Calibration(None, (unjudged(study.name, None),), beside)
    return calibrate(scorer, run, beside, None)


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
