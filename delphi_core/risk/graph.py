"""A whole risk model as one list of steps, each of which uses only earlier ones."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, Self

import numpy as np

from delphi_core.errors import BadInput
from delphi_core.stats.distribution import Floats
from delphi_core.study.row_sums import RegisterRow

MAX_STEPS = 100_000
MAX_NESTED_SUMS = 3
COMPARISONS = ("<", "<=", ">", ">=", "==")
_LONGEST_CHAIN = 8

Function = Callable[..., Floats]
_ELEMENTWISE: dict[str, Function] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "negative": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "ceil": np.ceil,
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(frozen=True)
class GraphStep:
    kind: Literal["input", "function", "bernoulli", "poisson", "sum_over", "same"]
    # The input's id, the function's name, or the name of the event's random stream.
    name: str
    # The formula or file that errors name.
    place: str
    # For `sum_over`: the count, then what `same` holds fixed in the cost.
    arguments: tuple[int, ...] = ()
    function: Function | None = None
    cost: int | None = None
    # A bit for each stream of events that the value depends on.
    chance: int = 0
    nesting: int = 0
    # For a row's term in a sum, that row.
    row: RegisterRow | None = None
    # For an event or a comparison, how a warning names it.
    title: str = ""

    @property
    def is_event(self) -> bool:
        return self.kind in ("bernoulli", "poisson")


class Graph:
    """Steps are referred to by their position. The methods that add one return it."""

    def __init__(self) -> None:
        self.steps: list[GraphStep] = []
        # The rows' terms of each `sum`.
        self.sums: dict[int, list[int]] = {}
        # Limits count the steps that the user wrote. Those after them serve to find means.
        self.written: int | None = None
        self._inputs: dict[str, int] = {}
        self._streams: dict[str, int] = {}

    def fork(self) -> Self:
        """A copy to which steps can be added."""
        other = copy(self)
        other.steps = list(self.steps)
        return other

    def input(self, name: str) -> int:
        if name not in self._inputs:
            self._inputs[name] = self._add(GraphStep("input", name, f"quantity {name}"))
        return self._inputs[name]

    def constant(self, value: float, place: str) -> int:
        return self.call("a number", lambda: np.array([value]), (), place)

    def operation(self, name: str, arguments: Iterable[int], place: str) -> int:
        return self.call(name, _ELEMENTWISE[name], arguments, place)

    def call(self, name: str, function: Function, arguments: Iterable[int], place: str) -> int:
        """`function` takes arrays with a value for each row, or with one value for all rows."""
        return self._add(GraphStep("function", name, place, tuple(arguments), function))

    def row_term(self, row: RegisterRow, term: int, place: str) -> int:
        return self._add(GraphStep("function", "row", place, (term,), np.asarray, row=row))

    def total(self, terms: Sequence[int], place: str) -> int:
        """Added by halves, so that one term's change reaches the total in a few steps."""
        if len(terms) > _LONGEST_CHAIN:
            half = len(terms) // 2
            terms = [self.total(terms[:half], place), self.total(terms[half:], place)]
        return reduce(lambda *pair: self.operation("+", pair, place), terms)

    def like(self, index: int, arguments: Iterable[int]) -> int:
        """The same step on other arguments."""
        step = self.steps[index]
        own = 0 if step.kind in ("function", "same") else self._bit(step.name)
        return self._add(replace(step, arguments=tuple(arguments), chance=own))

    def same(self, argument: int, place: str) -> int:
        return self._add(GraphStep("same", "same", place, (argument,)))

    def event(
        self, kind: Literal["bernoulli", "poisson"], argument: int, stream: str, place: str
    ) -> int:
        return self._add(GraphStep(kind, stream, place, (argument,), chance=self._bit(stream)))

    def sum_over(self, count: int, cost: int, series: str, place: str) -> int:
        nesting = self.steps[cost].nesting + 1
        if nesting > MAX_NESTED_SUMS:
            raise BadInput(f"{place}: sum_over is nested more than {MAX_NESTED_SUMS} deep.")
        arguments = (count, *(self.steps[index].arguments[0] for index in self.held(cost)))
        step = GraphStep("sum_over", series, place, arguments, cost=cost, nesting=nesting)
        return self._add(replace(step, chance=self._bit(series)))

    def held(self, cost: int) -> list[int]:
        """The `same` steps at which a cost stops being drawn anew."""
        reached = self.needed([cost], stop_at_same=True)
        return [index for index in reached if self.steps[index].kind == "same"]

    def needed(self, targets: Iterable[int], stop_at_same: bool = False) -> list[int]:
        """The targets and the steps that they use in the same row, in order."""
        reached, pending = set(), list(targets)
        while pending:
            if (index := pending.pop()) not in reached:
                reached.add(index)
                if not (stop_at_same and self.steps[index].kind == "same"):
                    pending += self.steps[index].arguments
        return sorted(reached)

    def reached(self, targets: Iterable[int]) -> list[int]:
        """All that the targets use, in order, with what the costs of their events use."""
        reached, level = set[int](), list(targets)
        while level:
            reached.update(needed := self.needed(level))
            level = [cost for index in needed if (cost := self.steps[index].cost) is not None]
        return sorted(reached)

    def inputs_of(self, targets: Iterable[int]) -> dict[str, bool]:
        """The inputs that the targets use, and whether each is only ever drawn per event."""
        per_event: dict[str, bool] = {}
        level, in_cost = list(targets), False
        while level:
            steps = [self.steps[index] for index in self.needed(level, stop_at_same=in_cost)]
            per_event = {step.name: in_cost for step in steps if step.kind == "input"} | per_event
            level, in_cost = [step.cost for step in steps if step.cost is not None], True
        return per_event

    def _bit(self, stream: str) -> int:
        return 1 << self._streams.setdefault(stream, len(self._streams))

    def _add(self, step: GraphStep) -> int:
        if self.written is None and len(self.steps) == MAX_STEPS:
            raise BadInput(f"{step.place}: the model is over the limit of {MAX_STEPS:,} steps.")
        chance, nesting = step.chance, step.nesting
        for index in step.arguments:
            chance |= self.steps[index].chance
            nesting = max(nesting, self.steps[index].nesting)
        self.steps.append(replace(step, chance=chance, nesting=nesting))
        return len(self.steps) - 1
