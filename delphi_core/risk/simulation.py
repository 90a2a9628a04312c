"""Evaluates steps over all draws at once."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from delphi_core.errors import BadInput
from delphi_core.formatting import number, percent
from delphi_core.risk.graph import Graph, GraphStep
from delphi_core.risk.sampling import Rows, Sampler
from delphi_core.risk.streams import uniforms
from delphi_core.stats.distribution import Floats

MAX_EVENTS = 100_000_000
MAX_RATE = 1e9
# Beyond this a variance could overflow.
MAX_MAGNITUDE = 1e100
_EVENTS_AT_ONCE = 1 << 16


class Simulation:
    """One pass through a model. `events` counts the costs that `sum_over` has drawn."""

    def __init__(self, graph: Graph, sampler: Sampler) -> None:
        self._graph = graph
        self._sampler = sampler
        self.events = 0.0

    def run(self, targets: Sequence[int], rows: Rows | None = None) -> list[Floats]:
        """Each target's value in every row; by default a row is a draw."""
        rows = self._sampler.rows if rows is None else rows
        with np.errstate(all="ignore"):
            return self._evaluate(targets, rows, held=None)

    def _evaluate(
        self, targets: Sequence[int], rows: Rows, held: Mapping[int, Floats] | None
    ) -> list[Floats]:
        values = dict(held or {})
        needed = self._graph.needed(targets, stop_at_same=held is not None)
        steps = {index: self._graph.steps[index] for index in needed if index not in values}
        last_use = {used: index for index, step in steps.items() for used in step.arguments}
        last_use |= dict.fromkeys(targets, -1)
        for index, step in steps.items():
            values[index] = self._value(step, [values[used] for used in step.arguments], rows)
            what = f"{step.name!r}" if step.kind == "function" else "this"
            finite = np.abs(values[index]) <= MAX_MAGNITUDE
            require(finite, values[index], step.place, f"{what} must give a finite number")
            for used in set(step.arguments):
                if last_use[used] == index:
                    del values[used]
        return [np.broadcast_to(values[target], len(rows)) for target in targets]

    def _value(self, step: GraphStep, arguments: list[Floats], rows: Rows) -> Floats:
        if step.function is not None:
            return np.asarray(step.function(*arguments), dtype=float)
        if step.cost is not None:
            return self._sum_over(step, step.cost, arguments, rows)
        if step.kind == "input":
            return self._sampler.values(step.name, rows)
        (argument,) = arguments
        if step.kind == "same":
            return argument
        levels = uniforms(rows.chance, "event", step.name)
        if step.kind == "bernoulli":
            require_probability(argument, step.place, "the argument of bernoulli")
            return (levels < argument).astype(float)
        valid = (argument >= 0) & (argument <= MAX_RATE)
        require(valid, argument, step.place, f"poisson needs a rate from 0 to {MAX_RATE:,.0f}")
        return poisson_quantile(levels, np.broadcast_to(argument, len(rows)))

    def _sum_over(self, step: GraphStep, cost: int, arguments: list[Floats], rows: Rows) -> Floats:
        counts, *fixed = (np.broadcast_to(argument, len(rows)) for argument in arguments)
        whole = (counts >= 0) & (counts == np.floor(counts))
        require(whole, counts, step.place, "sum_over needs a whole count, such as poisson(rate)")
        self.events += float(counts.sum())
        if self.events > MAX_EVENTS:
            raise BadInput(
                f"{step.place}: sum_over would draw more than the limit of {MAX_EVENTS:,} events. "
                "Use fewer draws, or multiply the count by an average cost."
            )
        ends = np.cumsum(counts).astype(np.intp)
        starts = ends - counts.astype(np.intp)
        held = dict(zip(self._graph.held(cost), fixed, strict=True))
        totals = np.zeros(len(rows))
        for first in range(0, ends[-1], _EVENTS_AT_ONCE):
            events = np.arange(first, min(first + _EVENTS_AT_ONCE, ends[-1]))
            parents = np.searchsorted(ends, events, side="right")
            event_rows = rows.events(parents, events - starts[parents], step.name)
            inherited = {index: values[parents] for index, values in held.items()}
            np.add.at(totals, parents, self._evaluate([cost], event_rows, inherited)[0])
        return totals


def poisson_quantile(levels: Floats, rates: Floats) -> Floats:
    """The least k with P(K ≤ k) ≥ level. Unlike a generator's, it never falls as the rate rises.

    Starts from the Cornish-Fisher value λ + z√λ + (z² − 1)/6 and steps to the exact one. The median
    at rate 2.5 is 2.
    """
    scores = special.ndtri(levels)
    guess = rates + scores * np.sqrt(rates) + (scores**2 - 1) / 6
    counts: Floats = np.maximum(np.round(guess), 0)
    rising = np.arange(len(counts))
    while len(rising := rising[special.pdtr(counts[rising], rates[rising]) < levels[rising]]):
        counts[rising] += 1
    falling = np.arange(len(counts))
    while len(falling := falling[counts[falling] > 0]):
        falling = falling[special.pdtr(counts[falling] - 1, rates[falling]) >= levels[falling]]
        counts[falling] -= 1
    return counts


def require(valid: NDArray[np.bool_], values: Floats, place: str, rule: str) -> None:
    if not valid.all():
        example = values[~valid][0]
        written = number(example, 6) if np.isfinite(example) else str(example)
        share = percent(float(1 - valid.mean()))
        raise BadInput(f"{place}: {rule}, but {share} of the draws have values such as {written}.")


def require_probability(values: Floats, place: str, what: str) -> None:
    require((values >= 0) & (values <= 1), values, place, f"{what} must lie from 0 to 1")
