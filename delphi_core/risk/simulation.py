"""Evaluates steps over many draws at once."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import TypeVar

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
# 320 MB for each thread.
VALUES_AT_ONCE = 40_000_000
_THREADS = 2

T = TypeVar("T")


def in_blocks(work: Callable[[Rows], T], rows: Rows, size: int) -> list[T]:
    """Work on at most `size` rows at a time. NumPy lets the threads run side by side."""
    if size >= len(rows):
        return [work(rows)]
    blocks = _THREADS * math.ceil(len(rows) / size / _THREADS)
    size = math.ceil(len(rows) / blocks)
    parts = (rows.part(slice(first, first + size)) for first in range(0, len(rows), size))
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(work, parts))


class Simulation:
    """One pass through a model. The steps in `forced` take that value, whatever they would be."""

    def __init__(
        self, graph: Graph, sampler: Sampler, forced: Mapping[int, float] | None = None
    ) -> None:
        self._graph = graph
        self._sampler = sampler
        self.forced = dict(forced or {})
        # The costs that `sum_over` has drawn, and those of them that count toward the limit.
        self.events = self.counted_events = 0.0
        self._counting = Lock()
        # For each event and comparison, by block: its trials, and how many should have been hits.
        self._tallies: dict[int, list[tuple[int, float]]] = {}

    def run(self, targets: Sequence[int], rows: Rows | None = None) -> list[Floats]:
        """Each target's value in every row; by default a row is a draw."""
        return self.run_with_means(targets, (), rows)[0]

    def run_with_means(
        self, targets: Sequence[int], others: Sequence[int], rows: Rows | None = None
    ) -> tuple[list[Floats], list[float]]:
        """As `run`, and the means of `others`, whose values are not kept."""
        rows = self._sampler.rows if rows is None else rows

        def work(block: Rows) -> tuple[list[Floats], list[float]]:
            values = self._evaluate([*targets, *others], block, held=None)
            return values[: len(targets)], [each.sum() for each in values[len(targets) :]]

        kept, sums = zip(
            *in_blocks(work, rows, self._rows_at_once([*targets, *others])), strict=True
        )
        whole = kept[0] if len(kept) == 1 else map(np.concatenate, zip(*kept, strict=True))
        return list(whole), (np.sum(sums, axis=0) / len(rows)).tolist()

    def trials(self, index: int) -> int:
        return sum(trials for trials, _ in self._tallies.get(index, ()))

    def hits(self, index: int) -> float:
        return math.fsum(hits for _, hits in self._tallies.get(index, ()))

    def rarer_side(self, index: int) -> float:
        """In how many trials an event or a comparison should have had its rarer outcome."""
        hits, is_count = self.hits(index), self._graph.steps[index].kind == "poisson"
        return hits if is_count else min(hits, self.trials(index) - hits)

    def _rows_at_once(self, targets: Sequence[int]) -> int:
        """As many as fit in memory when the most values are waiting to be used."""
        steps = {index: self._graph.steps[index] for index in self._graph.needed(targets)}
        last_use, waiting, most = _last_uses(steps, targets), set[int](), 1
        for index, step in steps.items():
            if step.kind != "function" or not waiting.isdisjoint(step.arguments):
                waiting.add(index)
            most = max(most, len(waiting))
            waiting -= {used for used in step.arguments if last_use[used] == index}
        return max(VALUES_AT_ONCE // most, 1)

    def _evaluate(
        self, targets: Sequence[int], rows: Rows, held: Mapping[int, Floats] | None
    ) -> list[Floats]:
        values = dict(held or {})
        needed = self._graph.needed(targets, stop_at_same=held is not None)
        steps = {index: self._graph.steps[index] for index in needed if index not in values}
        last_use = _last_uses(steps, targets)
        for index, step in steps.items():
            values[index] = self.value(index, values, rows)
            for used in set(step.arguments):
                if last_use[used] == index:
                    del values[used]
        return [np.broadcast_to(values[target], len(rows)) for target in targets]

    def value(self, index: int, values: Mapping[int, Floats], rows: Rows) -> Floats:
        """One step's value, given those of its arguments."""
        if index in self.forced:
            return np.array([self.forced[index]])
        step = self._graph.steps[index]
        arguments = [values[used] for used in step.arguments]
        with np.errstate(all="ignore"):
            value = self._value(index, step, arguments, rows)
        if not (value.min() >= -MAX_MAGNITUDE and value.max() <= MAX_MAGNITUDE):
            what = f"{step.name!r}" if step.kind == "function" else "this"
            finite = np.abs(value) <= MAX_MAGNITUDE
            require(finite, value, step.place, f"{what} must give a finite number")
        if step.title:
            share = float((arguments[0] if step.is_event else value).mean())
            self._tallies.setdefault(index, []).append((len(rows), share * len(rows)))
        return value

    def _value(self, index: int, step: GraphStep, arguments: list[Floats], rows: Rows) -> Floats:
        if step.function is not None:
            return np.asarray(step.function(*arguments), dtype=float)
        if step.cost is not None:
            return self._sum_over(index, step.cost, arguments, rows)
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

    def _sum_over(self, index: int, cost: int, arguments: list[Floats], rows: Rows) -> Floats:
        step = self._graph.steps[index]
        counts, *fixed = (np.broadcast_to(argument, len(rows)) for argument in arguments)
        whole = (counts >= 0) & (counts == np.floor(counts))
        require(whole, counts, step.place, "sum_over needs a whole count, such as poisson(rate)")
        # A sum that finds a mean draws about as many again as the written one that it stands for.
        is_written = self._graph.written is None or index < self._graph.written
        with self._counting:
            self.events += float(counts.sum())
            self.counted_events += float(counts.sum()) if is_written else 0
        if self.counted_events > MAX_EVENTS or counts.sum() > 3 * MAX_EVENTS:
            raise BadInput(
                f"{step.place}: sum_over would draw more than the limit of {MAX_EVENTS:,} events. "
                "Use fewer draws, or multiply the count by an average cost."
            )
        ends = np.cumsum(counts).astype(np.intp)
        starts = ends - counts.astype(np.intp)
        held = dict(zip(self._graph.held(cost), fixed, strict=True))
        totals = np.zeros(len(rows))
        at_once = min(_EVENTS_AT_ONCE, self._rows_at_once([cost]))
        for first in range(0, ends[-1], at_once):
            events = np.arange(first, min(first + at_once, ends[-1]))
            parents = np.searchsorted(ends, events, side="right")
            event_rows = rows.events(parents, events - starts[parents], step.name)
            inherited = {same: values[parents] for same, values in held.items()}
            np.add.at(totals, parents, self._evaluate([cost], event_rows, inherited)[0])
        return totals


def _last_uses(steps: Mapping[int, GraphStep], targets: Sequence[int]) -> dict[int, int]:
    last_use = {used: index for index, step in steps.items() for used in step.arguments}
    return last_use | dict.fromkeys(targets, -1)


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
