"""Pools that turn the experts' estimates into one.

Every sum is exactly rounded, so the order of the experts cannot change even the last bit.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Literal

from scipy import special

from delphi_core.stats.support import Support

PoolMethod = Literal["mean", "median", "logodds"]
PoolRule = Callable[[Sequence[float], Sequence[float], Support], float]


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float:
    total = math.fsum(weights)
    return math.fsum(
        value * (weight / total) for value, weight in zip(values, weights, strict=True)
    )


def _mean(estimates: Sequence[float], weights: Sequence[float], _: Support) -> float:
    """Σ wᵢxᵢ / Σ wᵢ, the linear pool of point estimates (Stone 1961). 0.1, 0.2, 0.6 give 0.3."""
    return weighted_mean(estimates, weights)


def _median(estimates: Sequence[float], weights: Sequence[float], _: Support) -> float:
    """The estimate with at most half the weight on either side, or the midpoint of two such.

    0.1, 0.2, 0.6 give 0.2; with weights 1, 1, 2 they give 0.4.
    """
    # Weights such as 0.1 + 0.2 against 0.3 are meant to balance, though as floats they do not.
    half, rounding = sum(map(Fraction, weights)) / 2, 1e-12 * math.fsum(weights)
    below = Fraction(0)
    middle = []
    for estimate, weight in sorted(zip(estimates, weights, strict=True)):
        above = below + Fraction(weight)
        if below - half <= rounding and half - above <= rounding:
            middle.append(estimate)
        below = above
    return middle[0] / 2 + middle[-1] / 2


def _log_odds(estimates: Sequence[float], weights: Sequence[float], support: Support) -> float:
    """The mean on the quantity's own scale: of ln(p / (1 − p)), or of ln x for a log scale.

    This is the logarithmic opinion pool (Genest and Zidek 1986). 0.1 and 0.5 have odds 1/9 and 1,
    whose geometric mean 1/3 is the probability 0.25.
    """
    scale = "logit" if (support.lower, support.upper) == (0, 1) else support.scale
    if scale == "linear":
        raise ValueError("the logodds pool needs a probability or a quantity with a log scale")
    if scale == "log":
        if min(estimates) <= 0:
            raise ValueError(
                f"the logodds pool is undefined: an estimate of {min(estimates):g} has no logarithm"
            )
        return math.exp(weighted_mean([math.log(estimate) for estimate in estimates], weights))
    for estimate in estimates:
        if not 0 < estimate < 1:
            raise ValueError(
                f"the logodds pool is undefined: an estimate of {estimate:g} has no finite log-odds"
            )
    log_odds = [math.log(estimate) - math.log1p(-estimate) for estimate in estimates]
    return float(special.expit(weighted_mean(log_odds, weights)))


POOLS: dict[PoolMethod, PoolRule] = {"mean": _mean, "median": _median, "logodds": _log_odds}


def pooled_estimate(
    method: PoolMethod, estimates: Sequence[float], weights: Sequence[float], support: Support
) -> float:
    """Pool the estimates that have weight. A `ValueError` says why a pool is undefined."""
    if not all(math.isfinite(weight) and weight >= 0 for weight in weights):
        raise ValueError("a weight must be a finite number, zero or more")
    counted = [estimate for estimate, weight in zip(estimates, weights, strict=True) if weight > 0]
    if not counted:
        raise ValueError("no expert who answered has any weight")
    pooled = POOLS[method](counted, [weight for weight in weights if weight > 0], support)
    # Only rounding can take a pool outside its members' range.
    return min(max(pooled, min(counted)), max(counted))


def mean_interval(estimates: Sequence[float], support: Support) -> tuple[float, float] | None:
    """The 95% t interval of the mean, x̄ ± t(0.975, k − 1) · s / √k, cut at the bounds.

    It measures the panel's disagreement, not the uncertainty about the quantity, and one expert
    has none. 0.4, 0.5, 0.6 give 0.5 ± 4.303 · 0.1 / √3, or 0.252 to 0.748 (Student 1908).
    """
    experts = len(estimates)
    if experts < 2:
        return None
    mean = pooled_estimate("mean", estimates, [1.0] * experts, support)
    deviation = math.hypot(*sorted(estimate - mean for estimate in estimates))
    standard_error = deviation / math.sqrt(experts * (experts - 1))
    margin = float(special.stdtrit(experts - 1, 0.975)) * standard_error
    return max(mean - margin, support.lower), min(mean + margin, support.upper)
