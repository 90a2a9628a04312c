"""Draws the inputs: first an expert, then a percentile of that expert's distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.streams import Ids, Indices, child_ids, draw_ids, uniforms
from delphi_core.stats.distribution import Belief, Beliefs, Distribution, Floats, Pert
from delphi_core.study.risk_section import ExpertPick

# Wide enough for every score that `uniforms` can give.
_PERT_SCORES = np.linspace(-8.3, 8.3, 4097)
# With more inputs than this, exact tables would take longer than the draws.
_MANY_INPUTS = 200

Picks = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True)
class Rows:
    """For each row: the draw whose experts it uses, and its ids for inputs and for events."""

    draw: Indices
    inputs: Ids
    chance: Ids

    def __len__(self) -> int:
        return len(self.draw)

    def part(self, chosen: slice | Indices) -> Self:
        return type(self)(self.draw[chosen], self.inputs[chosen], self.chance[chosen])

    def repeats(self, parents: Indices, positions: Indices) -> Self:
        """Rows with their parents' inputs, in which the events fall anew."""
        chance = child_ids(self.chance[parents], positions, "repeat")
        return replace(self, draw=self.draw[parents], inputs=self.inputs[parents], chance=chance)

    def events(self, parents: Indices, positions: Indices, series: str) -> Self:
        """Rows with their parents' experts, in which inputs and events fall anew."""
        ids = child_ids(self.chance[parents], positions, "event", series)
        return replace(self, draw=self.draw[parents], inputs=ids, chance=ids)


class Mixture:
    """An input's experts that have any weight, in the order of their labels."""

    def __init__(self, members: RiskInput, is_one_of_many: bool) -> None:
        self._is_one_of_many = is_one_of_many
        counted = {label: each for label, each in sorted(members.items()) if each.weight > 0}
        self.weights = tuple((label, each.weight) for label, each in counted.items())
        self._distributions = [each.distribution for each in counted.values()]

    @cached_property
    def _together(self) -> Beliefs | None:
        beliefs = [each for each in self._distributions if isinstance(each, Belief)]
        return Beliefs.of(beliefs) if len(beliefs) == len(self._distributions) else None

    def at_scores(self, picks: Picks, scores: Floats) -> Floats:
        if self._together:
            return self._together.at_scores(picks, scores)
        values = np.empty(len(scores))
        for index, distribution in enumerate(self._distributions):
            chosen = np.flatnonzero(picks == index)
            values[chosen] = _at_scores(distribution, scores[chosen], self._is_one_of_many)
        return values


class Sampler:
    """`roots` maps each input to the first quantity of its `relative_to` chain, or to itself.

    `panels` maps an input to the name of its panel, unless that is the default panel. A `stretch`
    above 1 draws too far into the tails, to see what is possible at all.
    """

    def __init__(
        self,
        inputs: Mapping[str, RiskInput],
        roots: Mapping[str, str],
        experts: ExpertPick,
        seed: int,
        draws: int,
        panels: Mapping[str, str],
        stretch: float = 1.0,
    ) -> None:
        self.mixtures = {
            name: Mixture(each, len(roots) > _MANY_INPUTS) for name, each in inputs.items()
        }
        self._stretch = stretch
        self._roots = roots
        self._panels = panels
        self._experts = experts
        self._picks: dict[object, Picks] = {}
        ids = draw_ids(seed, draws)
        self.rows = Rows(np.arange(draws), ids, ids)

    def picks(self, name: str) -> Picks:
        """Which of the input's experts each draw uses.

        Every expert draws a waiting time T ~ Exp(1), and the least T / weight wins, which happens
        with probability weight / Σ weights. Inputs that share the times agree on the winner when
        their weights agree, and one that lacks the winner takes the runner-up. Each panel has
        times of its own, since its expert A has nothing to do with another panel's.
        """
        race: tuple[str, ...] = (self._roots[name] if self._experts == "per_input" else "",)
        if name in self._panels:
            race += (self._panels[name],)
        weights = self.mixtures[name].weights
        if (race, weights) not in self._picks:
            winner = np.zeros(len(self.rows), np.min_scalar_type(len(weights)))
            soonest = np.full(len(self.rows), np.inf)
            is_even = len({weight for _, weight in weights}) == 1
            for index, (label, weight) in enumerate(weights if len(weights) > 1 else ()):
                levels = uniforms(self.rows.inputs, "expert", *race, label)
                # With equal weights the logarithm, which is slow, does not change the order.
                wait = -levels if is_even else np.log(levels) / -weight
                np.putmask(winner, wait < soonest, index)
                np.minimum(soonest, wait, out=soonest)
            self._picks[race, weights] = winner
        return self._picks[race, weights]

    def scores(self, name: str, rows: Rows) -> Floats:
        """The input's percentile in each row, as a standard normal score."""
        scores: Floats = special.ndtri(uniforms(rows.inputs, "input", self._roots[name]))
        return scores if self._stretch == 1 else np.clip(scores * self._stretch, -8.2, 8.2)

    def values(self, name: str, rows: Rows) -> Floats:
        return self.mixtures[name].at_scores(
            self.picks(name).take(rows.draw), self.scores(name, rows)
        )


def _at_scores(distribution: Distribution, scores: Floats, is_hurried: bool) -> Floats:
    if not isinstance(distribution, Pert):
        return distribution.at_scores(scores)
    # Inverting the beta for every draw is slow; the table is within 1e-6 of the range.
    table = _pert_table(distribution, is_hurried)
    place = (scores - _PERT_SCORES[0]) / (_PERT_SCORES[1] - _PERT_SCORES[0])
    below = place.astype(np.intp)
    return np.asarray(table[below] + (place - below) * (table[below + 1] - table[below]))


@lru_cache(maxsize=10_000)
def _pert_table(distribution: Pert, is_hurried: bool) -> Floats:
    if not is_hurried:
        return distribution.at_scores(_PERT_SCORES)
    from scipy.interpolate import CubicSpline

    knots = _PERT_SCORES[::8]
    table = CubicSpline(knots, distribution.at_scores(knots))(_PERT_SCORES)
    return np.asarray(np.clip(table, distribution.minimum, distribution.maximum))
