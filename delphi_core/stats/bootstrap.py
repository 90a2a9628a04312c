"""Seeded bootstrap intervals that resample whole clusters."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from delphi_core.stats.distribution import Floats

RESAMPLES = 2000
MAX_UNDEFINED_SHARE = 0.05
_COUNTS_AT_ONCE = 1_000_000

# Takes one row of counts per resample, saying how often each observation was drawn, and returns
# one value per row: NaN where the statistic is undefined.
Statistic = Callable[[Floats], Floats]


def observed(statistic: Statistic, size: int) -> float | None:
    """The statistic on the sample itself, or None where it is undefined."""
    value = float(statistic(np.ones((1, size)))[0]) if size else math.nan
    return None if math.isnan(value) else value


def bootstrap_interval(
    statistic: Statistic, clusters: Sequence[str], seed: int = 0
) -> tuple[float, float] | None:
    """The 95% expanded percentile interval, drawing the m clusters with replacement.

    Plain percentiles are too close together in small samples, so each tail is cut at
    Φ(−√(m/(m−1)) · t₀.₉₇₅,ₘ₋₁) (Hesterberg 2015, doi:10.1080/00031305.2015.1089789): at 0.86% for
    10 clusters, and towards 2.5% for many. None for fewer than 3 clusters, or if the statistic is
    undefined in over 5% of the resamples.
    """
    names, membership = np.unique(list(clusters), return_inverse=True)
    size = len(names)
    if size < 3:
        return None
    generator = np.random.default_rng(seed)
    step = max(1, _COUNTS_AT_ONCE // len(clusters))
    batches = []
    for done in range(0, RESAMPLES, step):
        counts = generator.multinomial(size, np.full(size, 1 / size), min(step, RESAMPLES - done))
        batches.append(statistic(counts[:, membership].astype(float)))
    values = np.concatenate(batches)
    if np.isnan(values).mean() > MAX_UNDEFINED_SHARE:
        return None
    tail = special.ndtr(math.sqrt(size / (size - 1)) * special.stdtrit(size - 1, 0.025))
    low, high = np.nanquantile(values, [tail, 1 - tail])
    return float(low), float(high)
