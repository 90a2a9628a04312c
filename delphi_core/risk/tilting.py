"""Importance sampling: draws rare events more often, and weights the draws back."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from delphi_core.risk.graph import Graph
from delphi_core.risk.simulation import Simulation
from delphi_core.stats.distribution import Floats


def tilt(
    graph: Graph, targets: Sequence[int], pilot: Simulation
) -> tuple[dict[int, int], int] | None:
    """Add a twin of each step in which no event is rarer than a floor, and each draw's weight.

    The weight is the likelihood ratio w = Π p(x) / q(x), so that E_q[w · f] = E_p[f] (Owen 2013,
    Monte Carlo theory, methods and examples, chapter 9). An event of 1e-6 that is drawn with 0.5
    has the weight 2e-6 where it happens, and about 2 elsewhere. The floor adds at most one event
    to the average draw, which keeps all weights small. `pilot` has run the targets. None if no
    event would be drawn much more often. Events inside the costs of `sum_over` are left alone.
    """
    needed = graph.needed(targets)
    rates = {
        index: rate
        for index in needed
        if graph.steps[index].is_event and (rate := pilot.rarer_side(index) / pilot.trials(index))
    }
    floor = _floor(np.array([*rates.values()]))
    if min(rates.values(), default=1) > floor / 2:
        return None
    twins: dict[int, int] = {}
    ratios = []
    for index in needed:
        step = graph.steps[index]
        arguments = [twins.get(used, used) for used in step.arguments]
        if step.is_event and rates.get(index, 0) < floor:
            raising, ratio = _KINDS[step.kind]
            raised = graph.call("a rate", partial(raising, floor), arguments, step.place)
            twins[index] = graph.like(index, [raised])
            ratios.append(
                graph.call("a ratio", ratio, [*arguments, raised, twins[index]], step.place)
            )
        elif tuple(arguments) != step.arguments:
            twins[index] = graph.like(index, arguments)
    weight = graph.operation("exp", [graph.total(ratios, "risk")], "risk")
    return twins, weight


def weighted(graph: Graph, twin: int, weight: int, centre: float) -> int:
    """Add the step c + w · (f − c). Its mean is that of w · f, with less noise if c is near it."""
    return graph.call("a weighted value", partial(_about, centre), [twin, weight], "risk")


def _about(centre: float, values: Floats, weights: Floats) -> Floats:
    return centre + weights * (values - centre)


def _floor(rates: Floats) -> float:
    """The q, at most a half, for which Σ max(q − rate, 0) = 1."""
    levels = (1 + np.cumsum(np.sort(rates))) / np.arange(1, len(rates) + 1)
    return float(levels.min(initial=0.5))


def _raised_chance(floor: float, chance: Floats) -> Floats:
    return np.where((chance > 0) & (chance < 1), np.clip(chance, floor, 1 - floor), chance)


def _raised_rate(floor: float, rate: Floats) -> Floats:
    return np.where(rate > 0, np.maximum(rate, floor), rate)


def _bernoulli_log_ratio(true: Floats, drawn: Floats, happened: Floats) -> Floats:
    return np.asarray(np.log(np.where(happened, true / drawn, (1 - true) / (1 - drawn))))


def _poisson_log_ratio(true: Floats, drawn: Floats, counts: Floats) -> Floats:
    return np.asarray(drawn - true + np.where(counts, counts * np.log(true / drawn), 0))


_KINDS = {
    "bernoulli": (_raised_chance, _bernoulli_log_ratio),
    "poisson": (_raised_rate, _poisson_log_ratio),
}
