"""Cooke's classical model: experts earn weight by their answers to seed questions.

Cooke 1991, Experts in Uncertainty; docs/methods.md has the formulas and the edge cases.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from delphi_core.stats.cooke_items import ROUNDING, Item, ItemArrays
from delphi_core.stats.distribution import THREE_LEVELS, Floats
from delphi_core.stats.measures import Score, Validation

Weighting = Literal["equal", "global", "item"]
ENOUGH_SEEDS = 10


@dataclass(frozen=True)
class CookePanel:
    """Experts scored on the seeds, ready to be pooled on any item."""

    levels: tuple[float, ...]
    weighting: Weighting
    experts: Mapping[str, Score]
    # The least calibration that earns weight.
    cutoff: float
    decision_maker: Score
    # The fewest seeds that a scored expert answered, which sets the power of everyone's test.
    effective_seeds: int

    def weights(self, item: Item) -> dict[str, float]:
        """Each expert's share of this item's pool. A `ValueError` if no one has any."""
        if not item.answers:
            raise ValueError("no expert answered")
        experts = sorted(item.answers)
        arrays = ItemArrays([item], experts, self.levels)
        scores = [self.experts.get(expert, Score(None, None, 0)) for expert in experts]
        calibration = np.array([score.calibration for score in scores], dtype=float)
        information = np.array([score.information for score in scores], dtype=float)
        weights = _weights(arrays, calibration, information, self.weighting)
        weights *= _passes(calibration, self.cutoff)
        if not weights.any():
            raise ValueError("no expert who answered in full earned any weight on the seeds")
        return dict(zip(experts, (weights[0] / weights.sum()).tolist(), strict=True))

    def doubts(self, items: Sequence[Item]) -> list[str]:
        """Sentences for the user on what weakens the weights of these items."""
        doubts: list[str] = []
        if self.weighting == "equal":
            return doubts
        if self.effective_seeds < ENOUGH_SEEDS:
            doubts.append(
                f"Too few seeds to tell experts apart: calibration needs about {ENOUGH_SEEDS}, and "
                f"rests on {self.effective_seeds}, the fewest that anyone answered. Add seeds, "
                "or use equal weights."
            )
        scored = {expert for expert, score in self.experts.items() if score.combined is not None}
        if unscored := {expert for item in items for expert in item.answers} - scored:
            doubts.append(
                f"No weight, for want of a range on any seed: {', '.join(sorted(unscored))}. "
                "Have them answer the seeds."
            )
        return doubts


def weighted_quantiles(
    item: Item, weights: Mapping[str, float], levels: Sequence[float] = THREE_LEVELS
) -> tuple[float, ...]:
    """The quantiles of the weighted mean of the experts' piecewise uniform distributions."""
    experts = sorted(item.answers)
    shares = np.array([[weights[expert] for expert in experts]])
    if not shares.any():
        raise ValueError("no expert who answered has any weight")
    pooled = ItemArrays([item], experts, levels).pooled_quantiles(shares)[0, 0]
    stated = np.array([item.answers[expert] for expert in experts])[shares[0] > 0]
    pooled = np.exp(pooled) if item.takes_logarithms else pooled
    # Only rounding can take a pooled quantile outside the experts' own.
    return tuple(np.clip(pooled, stated.min(axis=0), stated.max(axis=0)).tolist())


def score_panel(
    seeds: Sequence[Item],
    levels: Sequence[float] = THREE_LEVELS,
    weighting: Weighting = "global",
    optimise: bool = False,
) -> CookePanel:
    """Score each expert, and the decision maker that their weights make.

    With sⱼ the share of realizations in bin j and pⱼ the bin's probability, calibration is
    P(χ²ₖ > 2N Σ sⱼ ln(sⱼ / pⱼ)) for k percentiles and N seeds. Ten seeds that fall 1, 4, 4, 1 into
    the bins of the 5th, 50th and 95th score 0.828. A weight is calibration × information.
    `optimise` drops the experts below whichever calibration gives the best decision maker.
    """
    scoring = _Scoring(seeds, levels)
    everything = np.ones(len(seeds), dtype=bool)
    cutoff, pooled = scoring.pool(everything, weighting, optimise)
    experts = _scores(scoring.hits, scoring.information, scoring.arrays, scoring.effective_seeds)
    return CookePanel(
        tuple(levels),
        weighting,
        dict(zip(scoring.experts, experts, strict=True)),
        cutoff,
        scoring.score_pool(pooled, everything),
        scoring.effective_seeds,
    )


def leave_one_out(
    seeds: Sequence[Item],
    levels: Sequence[float] = THREE_LEVELS,
    weighting: Weighting = "global",
    optimise: bool = False,
) -> Validation:
    """Pool each seed with the weights and cut-off that the others give, and score those answers.

    The decision maker's own score flatters it, as the same seeds chose its weights.
    """
    scoring = _Scoring(seeds, levels)
    indices = np.arange(len(seeds))
    held_out = [scoring.pool(indices != seed, weighting, optimise)[1][seed] for seed in indices]
    everything = indices >= 0
    weighted = scoring.score_pool(np.array(held_out), everything)
    equal = scoring.score_pool(scoring.pool(everything, "equal", False)[1], everything)
    if min(scoring.effective_seeds, weighted.seeds_answered) < ENOUGH_SEEDS:
        return Validation(weighted, equal, "too_few_seeds")
    better = (weighted.combined or 0.0) > (equal.combined or 0.0) * (1 + 1e-9)
    return Validation(weighted, equal, "better" if better else "not_better")


class _Scoring:
    """The seeds' hits and information, computed once for any subset that is then scored."""

    def __init__(self, seeds: Sequence[Item], levels: Sequence[float]):
        for seed in seeds:
            if seed.realization is None:
                raise ValueError(f"the seed question {seed.name} has no known value")
        self.experts = sorted({expert for seed in seeds for expert in seed.answers})
        if not self.experts:
            raise ValueError("no expert answered a seed question")
        self.arrays = ItemArrays(seeds, self.experts, levels)
        if not self.arrays.answered.any():
            raise ValueError("no expert gave every percentile of a seed question")
        self.hits = self.arrays.hits(self.arrays.values)
        self.information = self.arrays.information(self.arrays.values)
        self.effective_seeds = _fewest_answered(self.arrays.answered)

    def pool(
        self, training: NDArray[np.bool_], weighting: Weighting, optimise: bool
    ) -> tuple[float, Floats]:
        """The cut-off, and every seed's pooled quantiles, with weights from the training seeds."""
        seeds = _fewest_answered(self.arrays.answered[training])
        calibration = _calibration(self.hits[training], self.arrays.bin_masses, seeds)
        information = _mean_information(self.information[training])
        weights = _weights(self.arrays, calibration, information, weighting)
        cutoffs = np.unique(calibration[calibration > 0]).tolist()
        if not (optimise and cutoffs and weighting != "equal"):
            return 0.0, self.arrays.pooled_quantiles(weights)
        pools = [
            self.arrays.pooled_quantiles(weights * _passes(calibration, cutoff))
            for cutoff in cutoffs
        ]
        scores = [self.score_pool(pooled, training).combined or 0.0 for pooled in pools]
        best = next(i for i, score in enumerate(scores) if score >= max(scores) * (1 - ROUNDING))
        return cutoffs[best], pools[best]

    def score_pool(self, pooled: Floats, scored: NDArray[np.bool_]) -> Score:
        hits = self.arrays.hits(pooled, ROUNDING)[scored]
        information = self.arrays.information(pooled)[scored]
        seeds = _fewest_answered(self.arrays.answered[scored])
        return _scores(hits, information, self.arrays, seeds)[0]


def _fewest_answered(answered: NDArray[np.bool_]) -> int:
    # Counting someone who answered none would give everyone a perfect calibration.
    return min(filter(None, answered.sum(axis=0).tolist()), default=0)


def _calibration(hits: Floats, bin_masses: Floats, seeds: int) -> Floats:
    counts = hits.sum(axis=0)
    answered = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(answered > 0, answered, np.nan)
    statistic = 2 * seeds * special.rel_entr(shares, bin_masses).sum(axis=1)
    calibration: Floats = special.chdtrc(len(bin_masses) - 1, np.maximum(statistic, 0.0))
    return calibration


def _mean_information(information: Floats) -> Floats:
    defined = (~np.isnan(information)).sum(axis=0)
    means: Floats = np.nansum(information, axis=0) / np.where(defined > 0, defined, np.nan)
    return means


def _scores(hits: Floats, information: Floats, arrays: ItemArrays, seeds: int) -> list[Score]:
    def defined(values: Floats) -> list[float | None]:
        return [None if math.isnan(value) else value for value in values.tolist()]

    calibrations = defined(_calibration(hits, arrays.bin_masses, seeds))
    answered = hits.sum(axis=(0, 2)).astype(int).tolist()
    return list(map(Score, calibrations, defined(_mean_information(information)), answered))


def _passes(calibration: Floats, cutoff: float) -> NDArray[np.bool_]:
    passes: NDArray[np.bool_] = np.nan_to_num(calibration) >= cutoff * (1 - ROUNDING)
    return passes


def _weights(
    arrays: ItemArrays, calibration: Floats, information: Floats, weighting: Weighting
) -> Floats:
    """Weights at [item, expert], before the cut-off and not yet normalised."""
    if weighting == "equal":
        return np.where(arrays.answered, 1.0, 0.0)
    if weighting == "item":
        on_item = arrays.information(arrays.values)
        information = np.where(np.isnan(on_item), information, on_item)
    weights: Floats = np.nan_to_num(calibration * information) * arrays.answered
    return weights
