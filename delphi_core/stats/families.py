"""Each family's parameters for stated percentiles, and its CDF at them.

A family has a natural scale g: the logit between two bounds, the logarithm above one, or the
identity. Its two parameters are set so that it passes through the median and has the same spread,
the least-squares slope of g(value) on Φ⁻¹(level).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from delphi_core.stats.distribution import Floats

Candidate = tuple[dict[str, float], Floats]
_Pair = tuple[float, float]

_NEWTON_STEPS = 40
_TRUNCATION_STEPS = 12
_PRECISION = 1e-7
_NUDGE = 1e-5


@dataclass(frozen=True)
class _Line:
    """What a fit must match, from the percentiles that are finite on the family's scale."""

    levels: Floats
    # Maps values on that scale to their slope.
    contrast: Floats
    middle: int
    centre: float
    slope: float

    @property
    def intercept(self) -> float:
        return self.centre - self.slope * float(special.ndtri(self.levels[self.middle]))

    def slope_miss(self, scaled: Floats) -> float:
        """The logarithm of the factor by which these values' slope is off."""
        return float(np.log(scaled.dot(self.contrast) / self.slope))


def _line(levels: Floats, scaled: Floats) -> _Line | None:
    finite = np.isfinite(scaled)
    levels, scaled = levels[finite], scaled[finite]
    if len(scaled) < 2 or scaled[0] == scaled[-1]:
        return None
    contrast, middle = _design(tuple(levels.tolist()))
    centre = float(scaled[middle])
    return _Line(levels, contrast, middle, centre, float(contrast @ (scaled - centre)))


@lru_cache(maxsize=64)
def _design(levels: tuple[float, ...]) -> tuple[Floats, int]:
    """The contrast of a line at these levels, and the place of the one nearest the median."""
    scores = special.ndtri(levels)
    scores -= scores.sum() / len(scores)
    return scores / (scores @ scores), int(abs(np.array(levels) - 0.5).argmin())


def normal(levels: Floats, values: Floats, lower: float, upper: float) -> Candidate | None:
    """N(mu, sigma), truncated at any bounds. 10, 20, 30 give mu = 20, sigma = 10 / 1.645 = 6.08.

    Truncation moves the levels that the values have in the parent normal, so the line is drawn
    again at the moved levels for as long as the fit improves.
    """
    bounds = {name: end for name, end in (("lower", lower), ("upper", upper)) if math.isfinite(end)}
    points = np.append(values, (lower, upper))
    best, least_gap, parent_levels = None, math.inf, levels
    for _ in range(_TRUNCATION_STEPS):
        line = _line(parent_levels, values)
        if line is None:
            break
        mu, sigma = line.intercept, line.slope
        parent = special.ndtr((points - mu) / sigma)
        below, kept = parent[-2], parent[-1] - parent[-2]
        cdf = (parent[:-2] - below) / kept
        gap = abs(cdf - levels).max()
        if not gap < least_gap - 1e-4:
            break
        best, least_gap = ({"mu": mu, "sigma": sigma, **bounds}, cdf), gap
        parent_levels = below + levels * kept
    return best


def log_normal(levels: Floats, values: Floats, lower: float, _: float) -> Candidate | None:
    """ln(x − shift) is N(mu, sigma). 10, 100, 1000 give mu = ln 100, sigma = ln 10 / 1.645."""
    logs = np.log(values - lower)
    line = _line(levels, logs)
    if line is None:
        return None
    mu, sigma = line.intercept, line.slope
    return {"mu": mu, "sigma": sigma, "shift": lower}, special.ndtr((logs - mu) / sigma)


def logit_normal(levels: Floats, values: Floats, lower: float, upper: float) -> Candidate | None:
    """ln((x − lower) / (upper − x)) is N(mu, sigma). 0.1, 0.5, 0.9 give 0 and ln 9 / 1.645."""
    logits = np.log(values - lower) - np.log(upper - values)
    line = _line(levels, logits)
    if line is None:
        return None
    mu, sigma = line.intercept, line.slope
    parameters = {"mu": mu, "sigma": sigma, "lower": lower, "upper": upper}
    return parameters, special.ndtr((logits - mu) / sigma)


def gamma(levels: Floats, values: Floats, lower: float, _: float) -> Candidate | None:
    """(x − shift) / scale is Gamma(shape). 0.0513, 0.693, 3.00 give shape = scale = 1."""
    line = _line(levels, np.log(values - lower))
    if line is None:
        return None

    # A gamma has one unknown, so the solver's second starts at its solution.
    def misses(log_shape: float, unused: float) -> _Pair:
        logs = np.log(special.gammaincinv(np.exp(log_shape), line.levels))
        return line.slope_miss(logs), unused

    solution = _solve(misses, float(np.log(_shape_for(line.slope**2))), 0.0)
    if solution is None:
        return None
    shape = math.exp(solution[0])
    scale = float(np.exp(line.centre) / special.gammaincinv(shape, line.levels[line.middle]))
    parameters = {"shape": shape, "scale": scale, "shift": lower}
    return parameters, np.asarray(special.gammainc(shape, (values - lower) / scale), dtype=float)


def beta(levels: Floats, values: Floats, lower: float, upper: float) -> Candidate | None:
    """(x − lower) / (upper − lower) is Beta(alpha, beta). 0.05, 0.5, 0.95 give alpha = beta = 1."""
    line = _line(levels, np.log(values - lower) - np.log(upper - values))
    if line is None:
        return None

    # Floats are dense near 0 and sparse near 1, so a belief near the top is fitted mirrored.
    side = -1.0 if line.centre > 0 else 1.0
    side_levels = 0.5 + side * (line.levels - 0.5)

    def misses(log_near: float, log_far: float) -> _Pair:
        quantiles = special.betaincinv(np.exp(log_near), np.exp(log_far), side_levels)
        logits = side * special.logit(quantiles)
        return float((logits[line.middle] - line.centre) / line.slope), line.slope_miss(logits)

    # A beta's logit is the difference of two log-gammas, which share its variance.
    share = float(special.expit(side * line.intercept))
    near = _shape_for(line.slope**2 * (1 - share))
    far = 1 / 3 + special.gammaincinv(near, 0.5) * np.exp(-side * line.intercept)
    solution = _solve(misses, *np.log([near, far]).tolist())
    if solution is None:
        return None
    first, second = np.exp(solution[:: int(side)]).tolist()
    parameters = {"alpha": first, "beta": second, "lower": lower, "upper": upper}
    return parameters, special.betainc(first, second, (values - lower) / (upper - lower))


def _shape_for(log_variance: float) -> float:
    """Roughly the shape k of a gamma whose logarithm has this variance, about 1/k + 1/(2k²)."""
    return (1 + math.sqrt(1 + 2 * log_variance)) / (2 * log_variance)


def _solve(misses: Callable[[float, float], _Pair], x: float, y: float) -> _Pair | None:
    """Newton's method in two unknowns, with short steps. None if it does not converge.

    It works on plain floats, as arrays this small cost more than their arithmetic.
    """
    step_x = step_y = 0.0
    for _ in range(_NEWTON_STEPS):
        f, g = misses(x, y)
        if abs(f) < _PRECISION and abs(g) < _PRECISION:
            return x, y
        (f_x, g_x), (f_y, g_y) = misses(x + _NUDGE, y), misses(x, y + _NUDGE)
        determinant = ((f_x - f) * (g_y - g) - (f_y - f) * (g_x - g)) / _NUDGE
        if not math.isfinite(determinant) and (step_x or step_y):
            step_x, step_y = step_x / 2, step_y / 2
            x, y = x + step_x, y + step_y
            continue
        if not math.isfinite(determinant) or determinant == 0:
            return None
        step_x = (f * (g_y - g) - g * (f_y - f)) / determinant
        step_y = (g * (f_x - f) - f * (g_x - g)) / determinant
        excess = max(1.0, abs(step_x) / 2, abs(step_y) / 2)
        step_x, step_y = step_x / excess, step_y / excess
        x, y = x - step_x, y - step_y
    return None
