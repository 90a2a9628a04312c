"""What a panel's answers say about the panel. An undefined figure is None."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from delphi_core.grouping import grouped
from delphi_core.stats.distribution import Belief
from delphi_core.stats.measures import Convergence, VarianceShares

COLLAPSE_BAND = (0.45, 0.55)


def convergence(rounds: Sequence[Mapping[str, float]]) -> Convergence | None:
    """Compare the rounds' estimates, given by expert. None without two rounds and two experts.

    0.1, 0.3, 0.5 and then 0.2, 0.3, 0.4 have spreads 0.2 and 0.1, a ratio of 0.5.
    """
    if len(rounds) < 2:
        return None
    stayers = [expert for expert in rounds[0] if all(expert in answers for answers in rounds)]
    if len(stayers) < 2:
        return None
    spreads = tuple(
        math.sqrt(_sum_of_squares([answers[expert] for expert in stayers]) / (len(stayers) - 1))
        for answers in rounds
    )
    return Convergence(
        len(stayers),
        spreads,
        spreads[-1] / spreads[0] if spreads[0] else None,
        fmean(abs(rounds[-1][expert] - rounds[-2][expert]) for expert in stayers),
    )


def collapsed(beliefs: Sequence[Belief]) -> bool | None:
    """Whether every median lies between every expert's own 45th and 55th percentiles.

    The experts then differ by far less than they say they are unsure, on any scale. That is no
    sign of error, nor of accuracy. None for one expert.
    """
    if len(beliefs) < 2:
        return None
    medians = [belief.quantile(0.5) for belief in beliefs]
    least, greatest = min(medians), max(medians)
    low, high = COLLAPSE_BAND
    return least == greatest or all(
        belief.quantile(low) <= least and greatest <= belief.quantile(high) for belief in beliefs
    )


def identical(answers: Sequence[tuple[float, ...]]) -> bool:
    """Whether three experts or more all stated the very same percentiles."""
    return len(answers) > 2 and len(set(answers)) == 1


def variance_shares(
    estimates: Sequence[float], models: Sequence[str], personas: Sequence[str]
) -> VarianceShares | None:
    """η² = Σ n_g (x̄_g − x̄)² / Σ (xᵢ − x̄)², by model and by persona (analysis of variance).

    None for one model, for a model to each expert (the share is 1 whatever they say), and for
    equal estimates. With m models among n experts, chance alone gives (m − 1) / (n − 1).
    0.1, 0.3 on one model and 0.5, 0.7 on another give 0.16 / 0.20 = 0.8, against 1/3.
    """
    model_count = len(set(models))
    if not 1 < model_count < len(estimates) or not (total := _sum_of_squares(estimates)):
        return None

    def share(labels: Sequence[str]) -> float:
        groups = grouped(zip(labels, estimates, strict=True))
        return max(0.0, 1 - math.fsum(map(_sum_of_squares, groups.values())) / total)

    # Only a balanced, fully crossed design splits the variance in one way.
    pairs = Counter(zip(models, personas, strict=True))
    crossed = len(pairs) == model_count * len(set(personas)) and len(set(pairs.values())) == 1
    model, persona = share(models), share(personas) if crossed else None
    by_chance = (model_count - 1) / (len(estimates) - 1)
    return VarianceShares(model, by_chance, persona, max(0.0, 1 - model - (persona or 0.0)))


def _sum_of_squares(values: Sequence[float]) -> float:
    # The mean of equal floats can differ from them by rounding, which would pass for variance.
    if min(values) == max(values):
        return 0.0
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values)
