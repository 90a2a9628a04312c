"""One judge's belief as a distribution, and the percentiles of a mixture of beliefs."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import special

from delphi_core.stats.support import Scale, Support

Floats = NDArray[np.float64]
THREE_LEVELS = (0.05, 0.5, 0.95)
_NORMAL = NormalDist()
# A change in probability that is within rounding error of none.
_FLAT = 1e-13


class Distribution(Protocol):
    def at_scores(self, scores: Floats) -> Floats:
        """The values at the percentiles Φ(scores). Standard normal scores give a sample."""

    def quantile(self, level: float) -> float: ...


def _transform(value: float, scale: Scale) -> float:
    if scale == "linear":
        return value
    return math.log(value) - (math.log1p(-value) if scale == "logit" else 0.0)


@dataclass(frozen=True)
class _Segment:
    """The line g(x) = start + slope · (z − score) between two stated percentiles."""

    scale: Scale
    score: float
    start: float
    slope: float


@dataclass(frozen=True)
class Belief:
    """A distribution through stated percentiles: a piece of a normal between each two.

    With z = Φ⁻¹(level) and g the logit, log or identity, g(x) is linear in z between neighbouring
    percentiles, and the outer pieces run on into the tails. For the 5th, 50th and 95th this is a
    two-piece normal with half its mass on each side: σ = |g(end) − g(median)| / 1.645 (compare
    Wallis 2014, doi:10.1214/13-STS417). A piece that touches a bound is linear. Mass beyond a bound
    lies on it, and equal percentiles are a point mass.

    Percentiles 10, 100, 1000 on the log scale have their 75th at 100 · 10^(0.674/1.645) = 257.
    """

    values: tuple[float, ...]
    support: Support
    levels: tuple[float, ...] = THREE_LEVELS

    @cached_property
    def _segments(self) -> list[_Segment]:
        knots = list(zip(map(_NORMAL.inv_cdf, self.levels), self.values, strict=True))
        segments = []
        for (score, low), (next_score, high) in pairwise(knots):
            touches = low <= self.support.lower or high >= self.support.upper
            scale = "linear" if touches or low == high else self.support.scale
            start = _transform(low, scale)
            slope = (_transform(high, scale) - start) / (next_score - score)
            segments.append(_Segment(scale, score, start, slope))
        return segments or [_Segment("linear", 0.0, self.values[0], 0.0)]

    def at_scores(self, scores: Floats) -> Floats:
        joins = [segment.score for segment in self._segments[1:]]
        piece = np.searchsorted(joins, scores, side="right")
        values = np.empty_like(scores, dtype=float)
        for index, segment in enumerate(self._segments):
            inside = piece == index
            line = segment.start + segment.slope * (scores[inside] - segment.score)
            if segment.scale != "linear":
                line = special.expit(line) if segment.scale == "logit" else np.exp(line)
            values[inside] = line
        return np.clip(values, self.support.lower, self.support.upper)

    def quantile(self, level: float) -> float:
        if level in self.levels:
            return self.values[self.levels.index(level)]
        return float(self.at_scores(np.array([_NORMAL.inv_cdf(level)]))[0])

    def cdf(self, value: float) -> float:
        if value < self.support.lower or value >= self.support.upper:
            return float(value >= self.support.upper)
        segment = self._segments[bisect_right(self.values[1:-1], value)]
        if segment.slope == 0:
            return float(value >= segment.start)
        if segment.scale != "linear" and value <= 0:
            return 0.0
        score = segment.score + (_transform(value, segment.scale) - segment.start) / segment.slope
        return 0.5 * math.erfc(-score / math.sqrt(2))


@dataclass(frozen=True)
class Pert:
    """The PERT distribution: a beta on [min, max] with α = 1 + 4m and β = 5 − 4m.

    m = (mode − min) / (max − min), which makes the mean (min + 4 · mode + max) / 6 (Clark 1962,
    doi:10.1287/opre.10.3.405).
    """

    minimum: float
    mode: float
    maximum: float

    def _at_levels(self, levels: Floats) -> Floats:
        width = self.maximum - self.minimum
        peak = (self.mode - self.minimum) / width if width else 0.5
        return self.minimum + width * special.betaincinv(1 + 4 * peak, 5 - 4 * peak, levels)

    def at_scores(self, scores: Floats) -> Floats:
        return self._at_levels(special.ndtr(scores))

    def quantile(self, level: float) -> float:
        return float(self._at_levels(np.array([level]))[0])


def mixture_quantile(beliefs: Sequence[Belief], weights: Sequence[float], level: float) -> float:
    """The x at which Σ wᵢFᵢ(x) / Σ wᵢ reaches `level`: the linear opinion pool (Stone 1961).

    Where the mixture is flat at that level, as between two camps of equal weight, it is the middle
    of the flat stretch: point judgements of 0.1 and 0.9 have the median 0.5.
    """
    total = math.fsum(weights)
    members = [(b, weight / total) for b, weight in zip(beliefs, weights, strict=True) if weight]

    def cdf(value: float) -> float:
        return math.fsum([weight * belief.cdf(value) for belief, weight in members])

    def first_reaching(target: float, low: float, high: float) -> float:
        if cdf(low) >= target:
            return low
        while low < (middle := low / 2 + high / 2) < high:
            low, high = (low, middle) if cdf(middle) >= target else (middle, high)
        return high

    quantiles = [belief.quantile(level) for belief, _ in members]
    start = first_reaching(level - _FLAT, min(quantiles), max(quantiles))
    if cdf(start + abs(start) * 1e-9) >= level + _FLAT:
        return start
    return start / 2 + first_reaching(level + _FLAT, start, max(quantiles)) / 2
