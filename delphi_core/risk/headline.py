"""The headline's mean and tail, and each row's part of them."""

import math
from collections.abc import Sequence

import numpy as np

from delphi_core.risk.draws import Drawn, ModelDraws
from delphi_core.risk.means import BEYOND_CHANCE, ROUGH, SampledMean
from delphi_core.risk.risk_result import OUTSIDE_ROWS, Contribution, Headline
from delphi_core.risk.simulation import Simulation
from delphi_core.risk.tilting import tilt, weighted
from delphi_core.risk.unseen import FEW_HITS
from delphi_core.stats.distribution import Floats

TAIL = 0.05


def describe_headline(draws: ModelDraws) -> tuple[Headline | None, tuple[Contribution, ...]]:
    """A row's part of the tail is its own mean in the draws where the total is worst.

    That is the Euler allocation of expected shortfall (Tasche 2007, arXiv:0708.2542). If one row
    loses 10 for sure and another 100 in 1% of the draws, their parts of the worst 5% are 10 and 20.
    """
    model, section = draws.model, draws.model.section.headline
    if section is None:
        return None, ()
    drawn = draws.outputs[section.output]
    steps = [model.outputs[section.output], *model.parts.values()]
    tail_mean, *tails = _tail_means(draws, drawn, steps)
    own = model.rows_behind(steps[0])
    rows = [
        Contribution(row.label if row else OUTSIDE_ROWS, mean, tail, own[row] if row else ())
        for row, mean, tail in zip(model.parts, draws.part_means, tails, strict=True)
    ]
    rows.sort(key=lambda each: (each.row == OUTSIDE_ROWS, -each.mean, each.row))
    mean = drawn.mean
    headline = Headline(section.output, section.unit, mean.value, mean.error, tail_mean, bool(rows))
    return headline, tuple(rows)


def _tail_means(draws: ModelDraws, drawn: Drawn, steps: Sequence[int]) -> Sequence[float | None]:
    """Each step's mean where the first is in its worst 5%, unless the draws miss part of it."""
    graph, sampler, values = draws.graph.fork(), draws.sampler, drawn.values
    worst = np.argsort(values, kind="stable")[-math.ceil(TAIL * len(values)) :]
    plain = Simulation(graph, sampler).run_with_means((), steps, sampler.rows.part(worst))[1]
    events = (index for index in graph.needed(steps) if graph.steps[index].is_event)
    misses = drawn.has_rare_events or any(0 < draws.pilot.rarer_side(e) < FEW_HITS for e in events)
    found = tilt(graph, steps, draws.pilot) if misses else None
    if found is None:
        return _if_whole(plain, drawn, values)
    twins, weight = found
    edge = values[worst[0]]
    share_at_edge = np.sum(values[worst] == edge) / np.sum(values == edge)

    def in_tail(total: Floats, weights: Floats) -> Floats:
        return np.asarray(weights * ((total > edge) + share_at_edge * (total == edge)) / TAIL)

    whole = weighted(graph, twins[steps[0]], weight, float(values.mean()))
    weight = graph.call("a weight", in_tail, [twins[steps[0]], weight], "risk")
    tails = [
        weighted(graph, twins.get(step, step), weight, centre)
        for step, centre in zip(steps, plain, strict=True)
    ]
    (seen,), means = Simulation(graph, sampler).run_with_means([whole], tails)
    return _if_whole(means, drawn, seen)


def _if_whole(tails: list[float], drawn: Drawn, seen: Floats) -> Sequence[float | None]:
    """A loss that is in the mean but in none of the draws `seen` is missing from their tail too."""
    missed = drawn.careful - SampledMean(drawn.careful.step, seen)
    is_short = missed.value > max(BEYOND_CHANCE * missed.error, ROUGH * TAIL * abs(tails[0]))
    return [None] * len(tails) if is_short else tails
