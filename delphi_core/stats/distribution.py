"""One judge's belief as a distribution, and the percentiles of a mixture of beliefs."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from statistics import NormalDist
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import special

from delphi_core.stats.support import Scale, Support, to_scale

Floats = NDArray[np.float64]
THREE_LEVELS = (0.05, 0.5, 0.95)
_NORMAL = NormalDist()
_ROOT_TWO = math.sqrt(2)
# A change in probability that is within rounding error of none.
_FLAT = 1e-13
# More than rounding can make a computed CDF fall by.
_JITTER = 4e-15
_SECANT_STEPS = 12


class Distribution(Protocol):
    def at_scores(self, scores: Floats) -> Floats:
        """The values at the percentiles Φ(scores). Standard normal scores give a sample."""

    def quantile(self, level: float) -> float: ...


@dataclass(frozen=True)
class _Segment:
    """The line g(x) = start + slope · (z − score) between two stated percentiles."""

    scale: Scale
    score: float
    start: float
    slope: float

    def at(self, scores: Floats | float) -> Any:
        return _from_scale(self.start + self.slope * (scores - self.score), self.scale)


def _from_scale(line: Floats | float, scale: Scale) -> Any:
    if scale == "linear":
        return line
    return special.expit(line) if scale == "logit" else np.exp(line)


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
            start = to_scale(low, scale)
            slope = (to_scale(high, scale) - start) / (next_score - score)
            segments.append(_Segment(scale, score, start, slope))
        return segments or [_Segment("linear", 0.0, self.values[0], 0.0)]

    def at_scores(self, scores: Floats) -> Floats:
        joins = [segment.score for segment in self._segments[1:]]
        piece = np.searchsorted(joins, scores, side="right")
        values = np.empty_like(scores, dtype=float)
        for index, segment in enumerate(self._segments):
            inside = piece == index
            values[inside] = segment.at(scores[inside])
        return np.clip(values, self.support.lower, self.support.upper)

    def quantile(self, level: float) -> float:
        if level in self.levels:
            return self.values[self.levels.index(level)]
        score = _NORMAL.inv_cdf(level)
        piece = bisect_right([segment.score for segment in self._segments[1:]], score)
        value = self._segments[piece].at(score)
        return float(min(max(value, self.support.lower), self.support.upper))

    def cdf(self, value: float) -> float:
        if value < self.support.lower or value >= self.support.upper:
            return float(value >= self.support.upper)
        segments = self._segments
        segment = segments[bisect_right(self.values, value, 1, len(segments)) - 1]
        if segment.slope == 0:
            return float(value >= segment.start)
        if segment.scale != "linear" and value <= 0:
            return 0.0
        score = segment.score + (to_scale(value, segment.scale) - segment.start) / segment.slope
        return 0.5 * math.erfc(-score / _ROOT_TWO)


@dataclass(frozen=True)
class Beliefs:
    """Beliefs of one shape, drawn from together: the values of `Belief.at_scores`, much faster."""

    support: Support
    scale: Scale
    joins: tuple[float, ...]
    # The score, start and slope of every segment, belief by belief.
    lines: Floats

    @classmethod
    def of(cls, beliefs: Sequence[Belief]) -> "Beliefs | None":
        """None if they differ in their levels, their support or the scale of any piece."""
        segments = [segment for belief in beliefs for segment in belief._segments]
        shapes = {(belief.support, belief.levels) for belief in beliefs}
        if len(shapes) > 1 or len({segment.scale for segment in segments}) > 1:
            return None
        joins = tuple(segment.score for segment in beliefs[0]._segments[1:])
        lines = np.array([(each.score, each.start, each.slope) for each in segments]).T.copy()
        return cls(beliefs[0].support, segments[0].scale, joins, lines)

    def at_scores(self, chosen: NDArray[Any], scores: Floats) -> Floats:
        piece = chosen.astype(np.intp) * (len(self.joins) + 1)
        for join in self.joins:
            piece += scores >= join
        score, start, slope = (column.take(piece) for column in self.lines)
        values = _from_scale(start + slope * (scores - score), self.scale)
        return np.asarray(np.clip(values, self.support.lower, self.support.upper))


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
    return _mixture_quantile(tuple(beliefs), tuple(weights), level)


# A result's fit asks again for the percentiles that its summary has just had.
@lru_cache(maxsize=8)
def _mixture_quantile(
    beliefs: tuple[Belief, ...], weights: tuple[float, ...], level: float
) -> float:
    total = math.fsum(weights)
    members = [(b, weight / total) for b, weight in zip(beliefs, weights, strict=True) if weight]

    def cdf(value: float) -> float:
        return math.fsum([weight * belief.cdf(value) for belief, weight in members])

    quantiles = [belief.quantile(level) for belief, _ in members]
    start = _first_reaching(cdf, level - _FLAT, min(quantiles), max(quantiles))
    if cdf(start + abs(start) * 1e-9) >= level + _FLAT:
        return start
    return start / 2 + _first_reaching(cdf, level + _FLAT, start, max(quantiles)) / 2


def _first_reaching(cdf: Callable[[float], float], target: float, low: float, high: float) -> float:
    """Bisect to the last bit, computing the CDF only where the answer is not already certain."""
    if (at_low := cdf(low)) >= target:
        return low
    short, past = _bracket(cdf, target, low, at_low, high)
    while low < (middle := low / 2 + high / 2) < high:
        if middle >= past or (middle > short and cdf(middle) >= target):
            high = middle
        else:
            low = middle
    return high


def _bracket(
    cdf: Callable[[float], float], target: float, low: float, at_low: float, high: float
) -> tuple[float, float]:
    """Points at which the CDF is surely short of the target and surely past it, by secant steps."""
    short, past = low, high
    last, last_miss, point = low, at_low - target, low / 2 + high / 2
    for _ in range(_SECANT_STEPS):
        miss = cdf(point) - target
        if miss < -_JITTER:
            short = point
        elif miss > _JITTER:
            past = point
        if miss == last_miss:
            break
        run_per_rise = (point - last) / (miss - last_miss)
        last, last_miss, point = point, miss, point - miss * run_per_rise
        if abs(miss) < 1e-9:
            reach = 2 * _JITTER * abs(run_per_rise) + math.ulp(point)
            if short < point - reach < past and cdf(point - reach) < target - _JITTER:
                short = point - reach
            if short < point + reach < past and cdf(point + reach) > target + _JITTER:
                past = point + reach
            break
        if not short < point < past:
            point = short / 2 + past / 2
    return short, past
