"""Lays out a stress test as ordinary studies, in which no question is asked twice."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

from delphi_core.errors import BadInput
from delphi_core.stats.effects import Direction
from delphi_core.stress.changes import Change, evidence_changes, scenario_change
from delphi_core.study.files import MAX_QUANTITIES
from delphi_core.study.model import Baseline, Quantity, Study

DEFAULT_REPLICATES = 3
MAX_REPLICATES = 100
_CONTROL = "baseline"


@dataclass(frozen=True)
class Question:
    """Where a question's results are: a `Study.experiment`, and a quantity's id in that study."""

    experiment: str
    quantity: str


@dataclass(frozen=True)
class Comparison:
    quantity: str
    change: str
    control: Question
    changed: Question
    expect: Direction | None


@dataclass(frozen=True)
class StressPlan:
    # One for each arm and replicate.
    studies: tuple[Study, ...]
    comparisons: tuple[Comparison, ...]
    replicates: int
    warnings: tuple[str, ...]


def plan_stress(
    study: Study,
    baselines: Mapping[str, Baseline] | None = None,
    weights: Mapping[str, Mapping[str, float]] | None = None,
    replicates: int = DEFAULT_REPLICATES,
) -> StressPlan:
    """`baselines` and `weights` are the study's own results, by quantity.

    A baseline is needed for a quantity that another is `relative_to`, unless every change asks it
    again. Weights, by expert, are needed under Cooke's pool.
    """
    if study.panel.memory == "sequential":
        raise BadInput(
            "panel.memory: stress needs `independent`, since with `sequential` an expert remembers "
            "removed evidence from earlier quantities."
        )
    if not study.panel.seats:
        raise BadInput("panel: stress needs model experts; people cannot forget evidence.")
    if not 2 <= replicates <= MAX_REPLICATES:
        raise BadInput(f"--replicates: must be from 2 to {MAX_REPLICATES}, to measure the noise.")
    asked = [quantity for quantity in study.quantities if quantity.given is None]
    if sum(len(quantity.evidence) for quantity in asked) > MAX_QUANTITIES:
        raise BadInput(f"evidence: stress is over the limit of {MAX_QUANTITIES:,} questions.")
    arms = _Arms(study, baselines or {}, weights or {})
    scenarios = [scenario_change(scenario, asked) for scenario in study.scenarios]
    comparisons = [
        comparison
        for change in (*evidence_changes(asked), *scenarios)
        for comparison in arms.add(change)
    ]
    if not comparisons:
        raise BadInput("stress: the study has no evidence to remove, and no scenario to ask.")
    warnings = [f"{change.name} changes no question." for change in scenarios if not change.edited]
    if any(quantity.people for quantity in asked):
        warnings.append("People are left out, since they cannot forget evidence: models only.")
    order = {quantity.id: position for position, quantity in enumerate(asked)}
    comparisons.sort(key=lambda comparison: order[comparison.quantity])
    return StressPlan(arms.studies(replicates), tuple(comparisons), replicates, tuple(warnings))


class _Arms:
    """Each distinct question is placed once: in its change's arm, or beside what it follows."""

    def __init__(
        self,
        study: Study,
        baselines: Mapping[str, Baseline],
        weights: Mapping[str, Mapping[str, float]],
    ) -> None:
        self._study, self._baselines, self._weights = study, baselines, weights
        self._arms: dict[str, dict[str, Quantity]] = {}
        self._placed: dict[Hashable, Question] = {}
        self._followers: dict[str, list[Quantity]] = {}
        for quantity in study.quantities:
            if quantity.relative_to is not None and quantity.given is None:
                self._followers.setdefault(quantity.relative_to, []).append(quantity)

    def add(self, change: Change) -> Iterator[Comparison]:
        controls: dict[str | None, Question] = {}
        changed: dict[str | None, Question] = {}
        for quantity in self._affected(change):
            name, followed = quantity.id, quantity.relative_to
            edited = change.edited.get(name, quantity)
            # The control follows a fixed baseline whenever the changed question does. Otherwise
            # the fixed baseline's own luck would count as an effect.
            controls[name] = self._place(quantity, controls.get(followed), _CONTROL)
            changed[name] = self._place(edited, changed.get(followed), change.name)
            expect = change.expect if name in change.edited else None
            yield Comparison(name, change.name, controls[name], changed[name], expect)

    def studies(self, replicates: int) -> tuple[Study, ...]:
        panel = self._study.panel
        quorum = min(panel.quorum, len(panel.seats))
        models_only = replace(panel, quorum=quorum, wait_for_humans=False, human_share=None)
        plain = replace(
            self._study, panel=models_only, scenarios=(), risk=None, max_age=None, alert_ratio=None
        )
        return tuple(
            replace(plain, experiment=experiment, replicate=n, quantities=tuple(arm.values()))
            for experiment, arm in self._arms.items()
            for n in range(replicates)
        )

    def _affected(self, change: Change) -> list[Quantity]:
        """The edited quantities and all that follow them, each after the one it follows."""
        names, pending = set[str](), list(change.edited)
        while pending:
            if (name := pending.pop()) not in names:
                names.add(name)
                pending += (follower.id for follower in self._followers.get(name, ()))
        edited = (self._study.by_id[name] for name in change.edited)
        ordered = [quantity for quantity in edited if quantity.relative_to not in names]
        for quantity in ordered:
            ordered.extend(self._followers.get(quantity.id, ()))
        return ordered

    def _place(self, quantity: Quantity, follows: Question | None, change: str) -> Question:
        key = (quantity.id, quantity.evidence, quantity.assumptions, follows)
        if key in self._placed:
            return self._placed[key]
        if len(self._placed) == MAX_QUANTITIES:
            raise BadInput(f"stress: over the limit of {MAX_QUANTITIES:,} questions.")
        experiment = follows.experiment if follows else f"stress/{change}"
        arm, name = self._arms.setdefault(experiment, {}), quantity.id
        while name in arm or (name != quantity.id and name in self._study.by_id):
            name += "+"
        arm[name] = replace(
            quantity,
            id=name,
            relative_to=follows.quantity if follows else quantity.relative_to,
            fixed_baseline=None if follows else self._fixed_baseline(quantity),
            fixed_weights=self._fixed_weights(quantity),
            override=None,
            people=(),
        )
        self._placed[key] = Question(experiment, name)
        return self._placed[key]

    def _fixed_baseline(self, quantity: Quantity) -> Baseline | None:
        if quantity.relative_to is None:
            return None
        if quantity.relative_to not in self._baselines:
            raise BadInput(
                f"quantity {quantity.id}: it follows {quantity.relative_to}, which has no current "
                "result. Run the study first."
            )
        return self._baselines[quantity.relative_to]

    def _fixed_weights(self, quantity: Quantity) -> dict[str, float] | None:
        if self._study.panel.pool != "cooke":
            return None
        if quantity.id not in self._weights:
            raise BadInput(f"quantity {quantity.id}: it has no weights yet. Run the study first.")
        stated = self._weights[quantity.id]
        weights = {seat.label: stated.get(seat.label, 0.0) for seat in self._study.panel.seats}
        if not (total := sum(weights.values())):
            raise BadInput(f"quantity {quantity.id}: Cooke's pool gives no model expert a weight.")
        return {label: weight / total for label, weight in weights.items()}
