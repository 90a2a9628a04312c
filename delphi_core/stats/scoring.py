"""Scores of predictions against known values.

`mean_of`, `pearson` and `spearman` return a `Statistic`, so that one formula gives both the
observed value and its bootstrap interval.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np
from scipy import stats

from delphi_core.stats.bootstrap import Statistic
from delphi_core.stats.distribution import Floats

NOMINAL_COVERAGE = 0.9


def settled(value: float) -> float:
    """Round to 12 significant digits, so that floating-point error cannot break a tie."""
    return float(f"{value:.12g}")


def mean_of(values: Sequence[float]) -> Statistic:
    """Σ xᵢ / n. Of the absolute errors 2, 4 and 9 it is the MAE, 5."""
    column = np.array(values, dtype=float)
    return lambda counts: counts @ column / counts.sum(axis=1)


def pearson(first: Sequence[float], second: Sequence[float]) -> Statistic:
    """r = Σ(x − x̄)(y − ȳ) / √(Σ(x − x̄)² · Σ(y − ȳ)²) (Pearson 1895).

    For 1, 2, 3 against 1, 2, 9 it is 0.918. Undefined if either side is constant.
    """
    x, y = _settled(first), _settled(second)
    return lambda counts: _correlation(x, y, counts)


def spearman(first: Sequence[float], second: Sequence[float]) -> Statistic:
    """Pearson's r of the ranks, where ties share their mean rank (Spearman 1904).

    For 1, 2, 3 against 1, 9, 2 it is 0.5.
    """
    x, y = _settled(first), _settled(second)
    return lambda counts: _correlation(_ranks(x, counts), _ranks(y, counts), counts)


def interval_score(low: float, high: float, actual: float) -> float:
    """Width + (2/α) · the distance by which a central 1 − α interval misses, with α = 0.1.

    Lower is better, and stating one's true 5th and 95th percentiles is the best strategy (Gneiting
    and Raftery 2007, doi:10.1198/016214506000001437). 10 to 30 scores 120 when the value is 35.
    """
    miss = max(low - actual, actual - high, 0.0)
    return high - low + miss * 2 / (1 - NOMINAL_COVERAGE)


def covers(low: float, high: float, value: float) -> bool:
    return settled(low) <= settled(value) <= settled(high)


def coverage_test(covered: int, size: int) -> tuple[float, float, float]:
    """The two-sided exact binomial p-value for 90% coverage, and the 95% interval of the coverage.

    p sums the chances of all counts no likelier than the one seen, and the interval is Clopper and
    Pearson's (1934, doi:10.1093/biomet/26.4.404). 11 of 16 gives p = 0.017, and 0.41 to 0.89.
    """
    p_value = stats.binomtest(covered, size, NOMINAL_COVERAGE).pvalue
    return float(p_value), *share_interval(covered, size)


def share_interval(hits: int, size: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval of a share."""
    low, high = stats.binomtest(hits, size).proportion_ci()
    return float(low), float(high)


def are_outcomes(probabilities: Iterable[float]) -> bool:
    """Whether known values record events. Beside any other value, a 0 or 1 is a measured share."""
    return all(value in (0, 1) for value in probabilities)


def brier(forecasts: Sequence[float], happened: Sequence[float]) -> tuple[float, float]:
    """Σ(p − o)² / n, and the same for forecasts of the base rate, which is ō(1 − ō) (Brier 1950).

    Forecasts of 0.1 and 0.7 for the outcomes 0 and 1 score 0.05, and the base rate 0.25.
    """
    rate = fmean(happened)
    return fmean((p - o) ** 2 for p, o in zip(forecasts, happened, strict=True)), rate * (1 - rate)


def skill(score: float, reference: float) -> float | None:
    """1 − score / reference: 1 is perfect, and 0 no better than the reference (Murphy 1973)."""
    return 1 - score / reference if reference else None


def count_range(chances: Sequence[float]) -> tuple[int, int]:
    """The 5th and 95th percentiles of how many of these events happen, if they are independent.

    The count's distribution is the product of the polynomials (1 − p) + p·z. Ten chances of one
    half give 2 to 8.
    """
    terms = [np.array([1 - chance, chance]) for chance in chances]
    while len(terms) > 1:
        odd = [terms.pop()] if len(terms) % 2 else []
        terms = [*map(np.convolve, terms[::2], terms[1::2]), *odd]
    low, high = np.searchsorted(terms[0].cumsum(), [0.05, 0.95])
    return int(low), int(high)


def effective_experts(experts: int, correlation: float) -> float | None:
    """k / (1 + (k − 1)ρ): how many independent experts would give as steady a mean.

    ρ is the mean correlation of their errors (Clemen and Winkler 1985, doi:10.1287/opre.33.2.427).
    Five experts with ρ = 0.5 count as 1.67. Undefined if their errors cancel exactly.
    """
    inflation = 1 + (experts - 1) * correlation
    return experts / inflation if inflation > 1e-9 else None


def _settled(values: Sequence[float]) -> Floats:
    return np.array([settled(value) for value in values])


def _ranks(values: Floats, counts: Floats) -> Floats:
    order = np.argsort(values)
    distinct, starts = np.unique(values[order], return_index=True)
    ties = np.add.reduceat(counts[:, order], starts, axis=1)
    ranks: Floats = ties.cumsum(axis=1) - (ties - 1) / 2
    return ranks[:, np.searchsorted(distinct, values)]


def _correlation(x: Floats, y: Floats, counts: Floats) -> Floats:
    x, y = _standardised(x, counts), _standardised(y, counts)
    correlation: Floats = (counts * x * y).sum(axis=1)
    return np.clip(correlation, -1.0, 1.0)


def _standardised(values: Floats, counts: Floats) -> Floats:
    """Centre each resample and scale it to unit length. A constant one becomes NaN."""
    drawn = np.where(counts > 0, values, np.nan)
    least = np.nanmin(drawn, axis=1, keepdims=True)
    span = np.nanmax(drawn, axis=1, keepdims=True) - least
    scaled = (values - least) / np.where(span > 0, span, np.nan)
    centred = scaled - np.average(scaled, axis=1, weights=counts, keepdims=True)
    standardised: Floats = centred / np.sqrt((counts * centred**2).sum(axis=1, keepdims=True))
    return standardised
