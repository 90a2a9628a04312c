"""The value of knowing the inputs before choosing among options.

Information is about inputs. Nobody can learn how next year's events will fall, so every loss is
first averaged over them. `losses` are the steps of careful means.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from delphi_core.risk.graph import Graph
from delphi_core.risk.means import SampledMean
from delphi_core.risk.outputs import standard_error
from delphi_core.risk.ranking import cells_by_input
from delphi_core.risk.risk_result import InformationValue
from delphi_core.risk.sampling import Sampler
from delphi_core.risk.simulation import Simulation
from delphi_core.risk.streams import Indices
from delphi_core.stats.distribution import Floats
from delphi_core.study.risk_section import MIN_DRAWS

_REPEATS = 200
_EVENTS_PER_INPUT_DRAW = 1_000
_VALUES_AT_ONCE = 1 << 18
_MOST_INPUT_VALUES = 200_000_000


def perfect_information(
    graph: Graph, means: Sequence[SampledMean], sampler: Sampler
) -> InformationValue:
    """EVPI = min_d E[L_d] − E[min_d E[L_d | inputs]] (Raiffa and Schlaifer 1961).

    Between a sure 0 and a standard normal loss it is φ(0) = 0.399. Events that could not be
    averaged out exactly are repeated with the inputs held fixed, for a tenth of the draws.
    """
    losses, table = [each.step for each in means], np.array([each.terms for each in means])
    names = tuple(sorted(graph.inputs_of(losses)))
    best = int(table.mean(axis=1).argmin())
    if not any(graph.steps[loss].chance for loss in losses):
        regret = table[best] - table.min(axis=0)
        return _between(names, regret, regret)
    draws, simulation = len(sampler.rows), Simulation(graph, sampler)
    simulation.run_with_means(
        (), [i for i in graph.needed(losses) if graph.steps[i].cost is not None]
    )
    # A draw with many events has averaged much of its chance already.
    affordable = _EVENTS_PER_INPUT_DRAW * draws / max(simulation.events, 1)
    most_rows = _MOST_INPUT_VALUES // max(len(names), 1)
    repeats = int(np.clip(min(affordable, most_rows / MIN_DRAWS), 8, _REPEATS))
    kept = max(min(draws // 10, most_rows // repeats), MIN_DRAWS)
    at_once = max(_VALUES_AT_ONCE // (repeats * len(losses)), 1)
    gains = []
    for first in range(0, kept, at_once):
        cells, positions = np.divmod(np.arange(min(at_once, kept - first) * repeats), repeats)
        rows = sampler.rows.repeats(first + cells, positions)
        table = np.array(Simulation(graph, sampler).run(losses, rows))
        gains.append(_gains(table, best, cells).reshape(2, -1, repeats).mean(axis=2))
    return _between(names, *np.concatenate(gains, axis=1))


def partial_information(
    graph: Graph, losses: Sequence[int], sampler: Sampler, roots: Mapping[str, str]
) -> tuple[InformationValue, ...]:
    """EVPPI(X) = min_d E[L_d] − E[min_d E[L_d | X]], greatest first.

    E[L_d | X] is the mean within X's cells (compare Strong and Oakley 2013). Between a sure 0 and
    the loss X + Y of two standard normals it is 0.399 for each, where the EVPI is 0.564. The
    sampler must pick experts per input.
    """
    table = np.array(Simulation(graph, sampler).run(losses))
    best = int(table.mean(axis=1).argmin())
    values = [
        _between(group, *_gains(table, best, cells))
        for group, cells in cells_by_input(sampler, graph.inputs_of(losses), roots)
    ]
    return tuple(sorted(values, key=lambda entry: (-entry.value, entry.quantities)))


def _gains(table: Floats, best: int, cells: Indices) -> Floats:
    """What each row saves against `best` when its cell chooses: without the row, and with it.

    A choice made without the row is an honest policy, so the first is biased low. One made with it
    has seen the outcome, so the second is biased high, by the same amount to first order.
    """
    extra = table - table[best]
    totals = np.array([np.bincount(cells, losses) for losses in extra])
    others = totals[:, cells] - extra
    blind = np.where(others.min(axis=0) < 0, others.argmin(axis=0), best)
    rows = np.arange(len(cells))
    return -np.array([extra[blind, rows], extra[totals.argmin(axis=0)[cells], rows]])


def _between(names: tuple[str, ...], under: Floats, over: Floats) -> InformationValue:
    low = float(under.mean()) - 1.96 * standard_error(under)
    high = float(over.mean()) + 1.96 * standard_error(over)
    middle = float(under.mean() + over.mean()) / 2
    return InformationValue(names, max(0.0, middle), max(0.0, low), max(0.0, high))
