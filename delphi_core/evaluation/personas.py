"""The persona ablation: do diverse personas move the result more than asking again does?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from delphi_core.evaluation.alignment import (
    EXPERIMENT,
    Distance,
    PanelEstimate,
    alignment_study,
    distance,
    means_by_panel,
    panel_estimates,
    panel_metrics,
)
from delphi_core.evaluation.answers import ExperimentRun, Failure, find_run
from delphi_core.evaluation.datasets import HumanStudy
from delphi_core.evaluation.metrics import EvaluationResult, MetricRow
from delphi_core.evaluation.scores import error_scale
from delphi_core.study.seating import persona_sets
from delphi_core.study.values import Panel, Study

# The repeat has an experiment of its own. Under the same one, a later alignment run would take it
# for the newest replicate, and the noise floor would compare it with itself.
EXPERIMENTS = {
    "diverse": EXPERIMENT,
    "repeat": f"{EXPERIMENT}/repeat",
    "superforecaster": f"{EXPERIMENT}/superforecaster",
}


@dataclass(frozen=True)
class PersonaAblation(EvaluationResult):
    """All figures are over the questions that all three panels answered."""

    benchmark: str
    unit: str
    # Diverse against superforecaster, then diverse against its repeat.
    mad: tuple[Distance, Distance]
    effect: float | None
    noise_floor: float | None
    # The mean of superforecaster minus diverse, in the unit of the MADs.
    shift: float | None
    estimates: tuple[PanelEstimate, ...]
    failures: tuple[Failure, ...]

    def metrics(self) -> Iterator[MetricRow]:
        yield from panel_metrics("personas", self.benchmark, self.mad, self.estimates)
        key = ("personas", self.benchmark, "", "superforecaster", "shift")
        yield MetricRow(*key, self.shift, n=self.mad[0].n)


def persona_studies(humans: HumanStudy, panel: Panel) -> list[Study]:
    """The alignment study, a second replicate of it, and the same with uniform superforecasters."""
    diverse = alignment_study(humans, panel)
    uniform = persona_sets()["superforecaster"][0]
    seats = tuple(replace(seat, persona=uniform) for seat in panel.seats)
    return [
        diverse,
        replace(diverse, experiment=EXPERIMENTS["repeat"], replicate=1),
        replace(
            diverse,
            experiment=EXPERIMENTS["superforecaster"],
            panel=replace(diverse.panel, seats=seats),
        ),
    ]


def score_personas(humans: HumanStudy, runs: Sequence[ExperimentRun]) -> PersonaAblation:
    """Score the runs of `persona_studies`."""
    found = {panel: find_run(runs, humans.name, name) for panel, name in EXPERIMENTS.items()}
    estimates = [item for panel, run in found.items() for item in panel_estimates(panel, run)]
    shared = set.intersection(*(set(run.answers) for run in found.values()))
    means = means_by_panel(list(found), [item for item in estimates if item.quantity in shared])
    effect = distance("diverse", "superforecaster", means, humans.unit)
    noise = distance("diverse", "repeat", means, humans.unit)
    shifts = [means["superforecaster"][id] - means["diverse"][id] for id in shared]
    return PersonaAblation(
        benchmark=humans.name,
        unit=humans.unit,
        mad=(effect, noise),
        effect=effect.points,
        noise_floor=noise.points,
        shift=fmean(shifts) * error_scale(humans.unit) if shifts else None,
        estimates=tuple(estimates),
        failures=tuple(item for run in found.values() for item in run.failures(humans.name)),
    )
