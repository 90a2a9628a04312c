"""Places the questions of one chain of `relative_to` quantities in a stress test's arms."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from delphi_core.errors import BadInput
from delphi_core.stats.effects import Direction
from delphi_core.stress.changes import StressChange
from delphi_core.study.schema import MAX_QUANTITIES
from delphi_core.study.values import Baseline, Quantity, Study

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
class OwnResults:
    """What arms hold at the study's own values, by quantity."""

    study: Study
    baselines: Mapping[str, Baseline]
    weights: Mapping[str, Mapping[str, float]]

    def baseline_for(self, quantity: Quantity) -> Baseline | None:
        if quantity.relative_to is None:
            return None
        if quantity.relative_to not in self.baselines:
            raise BadInput(
                f"quantity {quantity.id}: it follows {quantity.relative_to}, which has no current "
                "result. Run the study first."
            )
        return self.baselines[quantity.relative_to]

    def weights_for(self, quantity: Quantity) -> dict[str, float] | None:
        panel = self.study.panel_named(quantity.panel)
        if panel.pool != "cooke":
            return None
        if quantity.id not in self.weights:
            raise BadInput(f"quantity {quantity.id}: it has no weights yet. Run the study first.")
        stated = self.weights[quantity.id]
        weights = {seat.label: stated.get(seat.label, 0.0) for seat in panel.seats}
        if not (total := sum(weights.values())):
            raise BadInput(f"quantity {quantity.id}: Cooke's pool gives no model expert a weight.")
        return {label: weight / total for label, weight in weights.items()}


class Arms:
    """Each distinct question is placed once: in its change's arm, or beside what it follows."""

    def __init__(self, chain: Sequence[Quantity], ids: Collection[str], room: int) -> None:
        self._chain, self._ids, self._room = chain, ids, room
        self._placed: dict[Hashable, Question] = {}
        # Each question's quantity, and the question that it follows.
        self._asked: dict[Question, tuple[Quantity, Question | None]] = {}

    def __len__(self) -> int:
        return len(self._asked)

    def add(self, change: StressChange) -> Iterator[Comparison]:
        controls: dict[str | None, Question] = {}
        changed: dict[str | None, Question] = {}
        for quantity in self._chain:
            name, followed = quantity.id, quantity.relative_to
            if name not in change.edited and followed not in changed:
                continue
            edited = change.edited.get(name, quantity)
            # The control follows a fixed baseline whenever the changed question does. Otherwise
            # the fixed baseline's own luck would count as an effect.
            controls[name] = self._place(quantity, controls.get(followed), _CONTROL)
            changed[name] = self._place(edited, changed.get(followed), change.name)
            expect = change.expect if name in change.edited else None
            yield Comparison(name, change.name, controls[name], changed[name], expect)

    def needed_for(
        self, comparisons: Iterable[Comparison], own: OwnResults
    ) -> dict[str, list[Quantity]]:
        """By experiment, the questions of these comparisons and all that they follow."""
        needed = {question for each in comparisons for question in (each.control, each.changed)}
        for question, (_, follows) in reversed(self._asked.items()):
            if follows and question in needed:
                needed.add(follows)
        arms: dict[str, list[Quantity]] = {}
        for question, (quantity, follows) in self._asked.items():
            if question in needed:
                placed = replace(
                    quantity,
                    id=question.quantity,
                    relative_to=follows.quantity if follows else quantity.relative_to,
                    fixed_baseline=None if follows else own.baseline_for(quantity),
                    fixed_weights=own.weights_for(quantity),
                    override=None,
                    people=(),
                )
                arms.setdefault(question.experiment, []).append(placed)
        return arms

    def _place(self, quantity: Quantity, follows: Question | None, change: str) -> Question:
        key = (quantity.id, quantity.evidence, quantity.assumptions, follows)
        if key in self._placed:
            return self._placed[key]
        if len(self) == self._room:
            raise BadInput(f"stress: over the limit of {MAX_QUANTITIES:,} questions.")
        experiment, name = follows.experiment if follows else f"stress/{change}", quantity.id
        while Question(experiment, name) in self._asked or (
            name != quantity.id and name in self._ids
        ):
            name += "+"
        question = self._placed[key] = Question(experiment, name)
        self._asked[question] = quantity, follows
        return question
