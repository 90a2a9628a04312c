"""A mean after each of many changes, working out again only what each change reaches."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

import numpy as np

from delphi_core.errors import BadInput
from delphi_core.grouping import grouped
from delphi_core.risk.graph import Graph
from delphi_core.risk.sampling import Mixture, Rows, Sampler
from delphi_core.risk.simulation import VALUES_AT_ONCE, Simulation, in_blocks
from delphi_core.stats.distribution import Floats
from delphi_core.study.row_sums import RegisterRow


@dataclass(frozen=True)
class Alteration:
    inputs: Mapping[str, Mixture] = field(default_factory=dict)
    # A row to take out of every sum, or to put back if it is out.
    row: RegisterRow | None = None


def means_along(
    graph: Graph,
    target: int,
    sampler: Sampler,
    left_out: Collection[RegisterRow],
    alterations: Sequence[Alteration],
) -> list[float]:
    """The target's mean at first, and after each alteration, on the same random numbers.

    A mean is NaN where the mixture of old and new breaks a formula.
    """
    steps, needed, reached = graph.steps, graph.needed([target]), graph.reached([target])
    terms = grouped((steps[index].row, index) for index in reached if steps[index].row)
    inputs = {steps[index].name: index for index in reached if steps[index].kind == "input"}
    users = grouped(
        (used, index)
        for index in reached
        for used in (*steps[index].arguments, steps[index].cost)
        if used is not None
    )
    of_draws = set(needed)

    def downstream(changed: Iterable[int]) -> list[int]:
        found, pending = set[int](), list(changed)
        while pending:
            if (index := pending.pop()) not in found:
                found.add(index)
                pending += users.get(index, ())
        return sorted(found & of_draws)

    affected = [
        downstream([*map(inputs.__getitem__, each.inputs), *terms.get(each.row, ())])
        for each in alterations
    ]

    def sums_in(rows: Rows) -> Floats:
        sums, altered = np.zeros(len(alterations) + 1), copy(sampler)
        altered.mixtures = dict(sampler.mixtures)
        simulation = Simulation(graph, altered, {i: 0.0 for row in left_out for i in terms[row]})
        values: dict[int, Floats] = {}
        stale: list[int] = []
        turns = zip([Alteration(), *alterations], [needed, *affected], strict=True)
        for turn, (alteration, indices) in enumerate(turns):
            altered.mixtures |= alteration.inputs
            for index in terms.get(alteration.row, ()):
                if simulation.forced.pop(index, None) is None:
                    simulation.forced[index] = 0.0
            stale = sorted({*stale, *indices}) if stale else indices
            simulation.counted_events = 0
            try:
                for index in stale:
                    values[index] = simulation.value(index, values, rows)
                sums[turn] = values[target].mean() * len(rows)
                stale = []
            except BadInput:
                sums[turn] = math.nan
        return sums

    blocks = in_blocks(sums_in, sampler.rows, max(VALUES_AT_ONCE // len(needed), 1))
    return list((np.sum(blocks, axis=0) / len(sampler.rows)).tolist())
