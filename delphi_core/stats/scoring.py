"""Scores of predictions against known values.

`mean_of`, `pearson` and `spearman` return a `Statistic`, so that one formula gives both the
observed value and its bootstrap interval.
"""

from collections.abc import Sequence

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
    test = stats.binomtest(covered, size, NOMINAL_COVERAGE)
    low, high = test.proportion_ci()
    return float(test.pvalue), float(low), float(high)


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
