"""Events that the draws hardly ever show, and whose part in a mean cannot be worked out.

They are comparisons, such as `flood > 12`, events inside a capped cost of `sum_over`, and capped
coincidences of many events. Each is made to happen in a small run, to see whether it could matter.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from delphi_core.errors import BadInput
from delphi_core.risk.graph import Graph
from delphi_core.risk.sampling import Sampler
from delphi_core.risk.simulation import Simulation

FEW_HITS = 20
_MOST_RUNS = 8
# What was never seen in n draws has a probability below 3 / n, with 95% confidence.
_RULE_OF_THREE = 3
_STRETCH = 3


@dataclass(frozen=True)
class Doubt:
    """How far some events might move the mean of each step that they bear on."""

    events: tuple[str, ...]
    shifts: dict[int, float]


def doubts(
    graph: Graph,
    targets: Sequence[int],
    pilot: Simulation,
    settled: Collection[int],
    draws: int,
    small_sampler: Callable[[float], Sampler],
) -> list[Doubt]:
    """`settled` holds the steps that importance sampling has shown often enough."""
    unseen = [
        index
        for index in graph.reached(targets)
        if (step := graph.steps[index]).title
        and pilot.trials(index)
        and pilot.rarer_side(index) < FEW_HITS
        and (pilot.rarer_side(index) or not step.is_event)
        and index not in settled
    ]
    usual = {index: float(2 * pilot.hits(index) > pilot.trials(index)) for index in unseen}
    possible = _possible(graph, usual, small_sampler(_STRETCH)) if unseen else []
    if not possible:
        return []
    sampler = small_sampler(1)
    found = []
    for first in range(min(_MOST_RUNS, len(possible))):
        batch = possible[first::_MOST_RUNS]
        most_hits = max(
            pilot.rarer_side(index) + (0 if graph.steps[index].is_event else _RULE_OF_THREE)
            for index in batch
        )
        # A comparison that guards a formula from an error is not expected to fail.
        with suppress(BadInput):
            without, having = (
                Simulation(
                    graph, sampler, {index: abs(flip - usual[index]) for index in batch}
                ).run_with_means((), targets)[1]
                for flip in (0, 1)
            )
            shifts = {
                target: (after - before) * most_hits / draws
                for target, before, after in zip(targets, without, having, strict=True)
            }
            steps = [graph.steps[index] for index in batch]
            found.append(Doubt(tuple(f"{s.title} in {s.place}" for s in steps), shifts))
    return found


def coincidences(
    graph: Graph,
    targets: Sequence[int],
    pilot: Simulation,
    raised: Mapping[int, float],
    draws: int,
    small_sampler: Callable[[float], Sampler],
) -> list[Doubt]:
    """Products of events that are each drawn often, at the `raised` rates, but never together."""
    factors: dict[int, frozenset[int]] = {}
    for index in graph.needed(targets):
        step = graph.steps[index]
        if step.kind == "bernoulli":
            factors[index] = frozenset([index])
        elif step.name in ("*", "row") and step.kind == "function":
            factors[index] = frozenset().union(*(factors.get(at, ()) for at in step.arguments))
    rates = {i: pilot.hits(i) / pilot.trials(i) for i in factors if i in factors[i]}
    chances = {
        events: chance
        for events in factors.values()
        if len(events) > 1
        and draws * math.prod(raised.get(index, rates[index]) for index in events) < _RULE_OF_THREE
        and (chance := math.prod(rates[index] for index in events))
    }
    if not chances:
        return []
    sampler, ordered, found = small_sampler(1), sorted(chances, key=chances.__getitem__), []
    usual, size = _means(graph, targets, sampler, ()), math.ceil(len(ordered) / _MOST_RUNS)
    for batch in (ordered[first : first + size] for first in range(0, len(ordered), size)):
        # Many alike are seen often enough between them, and the mean is off by their noise alone.
        hits = draws * sum(chances[events] for events in batch)
        weight = chances[batch[-1]] / math.sqrt(max(hits, 1))
        with suppress(BadInput):
            having = _means(graph, targets, sampler, frozenset().union(*batch))
            shifts = {at: (having[at] - usual[at]) * weight for at in targets}
            found.append(Doubt(tuple(_title(graph, events) for events in batch), shifts))
    return found


def _means(
    graph: Graph, targets: Sequence[int], sampler: Sampler, happening: Collection[int]
) -> dict[int, float]:
    run = Simulation(graph, sampler, dict.fromkeys(happening, 1.0))
    return dict(zip(targets, run.run_with_means((), targets)[1], strict=True))


def _title(graph: Graph, events: Collection[int]) -> str:
    steps = [graph.steps[index] for index in sorted(events)]
    return f"{' * '.join(step.title for step in steps)} in {steps[-1].place}"


def _possible(graph: Graph, usual: Mapping[int, float], stretched: Sampler) -> list[int]:
    """Leave out comparisons that not even the inputs' farthest tails would turn."""
    certain = set[int]()
    of_inputs = [index for index in usual if not graph.steps[index].chance]
    with suppress(BadInput):
        shares = Simulation(graph, stretched).run_with_means((), of_inputs)[1]
        certain = {i for i, share in zip(of_inputs, shares, strict=True) if share == usual[i]}
    return [index for index in usual if index not in certain]
