"""Ranks inputs by their share of an output's variance, from one sample."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from scipy import special

from delphi_core.grouping import grouped
from delphi_core.risk.graph import Graph
from delphi_core.risk.outputs import standard_error
from delphi_core.risk.risk_result import InputShare
from delphi_core.risk.sampling import Sampler
from delphi_core.risk.simulation import Simulation
from delphi_core.risk.streams import Indices
from delphi_core.stats.distribution import Floats

# Variation below this share of an output's size is rounding.
_ROUNDING = 1e-12
_DRAWS_IN_A_TAIL_BIN = 50


def cells_by_input(
    sampler: Sampler, names: Iterable[str], roots: Mapping[str, str]
) -> Iterator[tuple[tuple[str, ...], Indices]]:
    """Sort the draws by what each input was: one cell for each expert and band of percentiles.

    Quantities with the same root share a percentile, and so come as one group. Bands are of equal
    width in normal scores, which keeps them narrow in the tails, where losses are.
    """
    groups = grouped((roots[name], name) for name in names)
    draws = len(sampler.rows)
    width = 0.25 * (100_000 / draws) ** 0.25
    outermost = int(-special.ndtri(_DRAWS_IN_A_TAIL_BIN / draws) / width)
    for group in groups.values():
        bands = np.floor(sampler.scores(group[0], sampler.rows) / width).astype(np.intp)
        cells = np.clip(bands, -outermost - 1, outermost) + outermost + 1
        for name in group:
            picks = sampler.picks(name)
            cells = cells * (int(picks.max()) + 1) + picks
            cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
        yield tuple(sorted(group)), cells


def variance_share(standardised: Floats, cells: Indices) -> tuple[float, float]:
    """The first-order Sobol' index Var(E[Y | X]) / Var(Y), and its standard error.

    For Y with mean 0 and variance 1 it is the mean of yᵢ · mᵢ, where mᵢ is the mean of the other
    draws in i's cell; leaving i out removes the upward bias of the correlation ratio (compare
    Plischke, Borgonovo and Smith 2013). For Y = 2·X₁ + X₂ with equal variances it is 0.8 for X₁.
    """
    others = np.maximum(np.bincount(cells) - 1, 1)
    fitted = (np.bincount(cells, standardised)[cells] - standardised) / others[cells]
    share = float(np.mean(standardised * fitted))
    influence = fitted * (2 * standardised - fitted) - share * standardised**2
    return min(max(share, 0.0), 1.0), standard_error(influence)


def rank_inputs(
    graph: Graph, targets: Sequence[int], sampler: Sampler, roots: Mapping[str, str]
) -> list[tuple[InputShare, ...]]:
    """A ranking for each target. The sampler must pick experts per input."""
    uses = [graph.inputs_of([target]) for target in targets]
    varying = {
        position: (values - values.mean()) / spread
        for position, values in enumerate(Simulation(graph, sampler).run(targets))
        if uses[position] and (spread := values.std()) > _ROUNDING * np.abs(values).max()
    }
    rankings: list[list[InputShare]] = [[] for _ in targets]
    for group, cells in cells_by_input(sampler, graph.inputs_of(targets), roots):
        for position, values in varying.items():
            if used := tuple(name for name in group if name in uses[position]):
                per_event = all(uses[position][name] for name in used)
                rankings[position].append(
                    InputShare(used, *variance_share(values, cells), per_event)
                )
    return [
        tuple(sorted(ranking, key=lambda entry: (-entry.share, entry.quantities)))
        for ranking in rankings
    ]
