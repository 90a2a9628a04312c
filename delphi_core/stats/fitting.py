"""Fits named distributions to percentiles, for use in other risk tools."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from delphi_core.stats import families
from delphi_core.stats.distribution import Floats
from delphi_core.stats.support import Support

Family = Literal["beta", "logit-normal", "normal", "log-normal", "gamma", "point"]
Fitter = Callable[[Floats, Floats, float, float], families.Candidate | None]

# Below 0.05, so that a fit with no mass at all beyond a stated 5th percentile is poor.
POOR_MISFIT = 0.04


@dataclass(frozen=True)
class Fit:
    """`misfit` is max |F(value) − level|: 0.02 if a stated 95th percentile is the fit's 93rd."""

    family: Family
    parameters: dict[str, float]
    misfit: float
    poor: bool

    def distribution(self) -> Any:
        return scipy_distribution(self.family, self.parameters)


def fit_families(levels: Sequence[float], values: Sequence[float], support: Support) -> list[Fit]:
    """Fit every family that suits the bounds, best first. No fit has mass outside the bounds.

    A point judgement stays a point. A family is left out if too few of the percentiles lie strictly
    inside the bounds to fix its parameters; the normal never is.
    """
    if len(levels) != len(values) or list(values) != sorted(values):
        raise ValueError("there must be one value for each level, in rising order")
    if not all(value in support for value in values):
        raise ValueError(f"every value must be {support.describe()}")
    if values[0] == values[-1]:
        return [Fit("point", {"value": float(values[0])}, 0.0, poor=False)]
    stated_levels, stated = np.array(levels, dtype=float), np.array(values, dtype=float)
    fits = []
    # A value on a bound is infinite on the log and logit scales, and is set aside as such.
    with np.errstate(all="ignore"):
        for family, fitter in _suitable(support).items():
            if candidate := fitter(stated_levels, stated, support.lower, support.upper):
                parameters, cdf = candidate
                misfit = float(abs(cdf - stated_levels).max())
                fits.append(Fit(family, parameters, misfit, poor=misfit > POOR_MISFIT))
    usable = [fit for fit in fits if math.isfinite(fit.misfit)]
    return sorted(usable, key=lambda fit: round(fit.misfit, 6))


def _suitable(support: Support) -> dict[Family, Fitter]:
    if math.isinf(support.lower):
        return {"normal": families.normal}
    if math.isinf(support.upper):
        return {
            "log-normal": families.log_normal,
            "gamma": families.gamma,
            "normal": families.normal,
        }
    return {"beta": families.beta, "logit-normal": families.logit_normal, "normal": families.normal}


def scipy_distribution(family: str, parameters: Mapping[str, float]) -> Any:
    """The frozen `scipy.stats` distribution of a fit, also of one read back from the warehouse."""
    from scipy import stats

    lower, upper = parameters.get("lower", -math.inf), parameters.get("upper", math.inf)
    match family, parameters:
        case "beta", {"alpha": alpha, "beta": beta}:
            return stats.beta(alpha, beta, loc=lower, scale=upper - lower)
        case "logit-normal", {"mu": mu, "sigma": sigma}:
            return stats.johnsonsb(-mu / sigma, 1 / sigma, loc=lower, scale=upper - lower)
        case "normal", {"mu": mu, "sigma": sigma} if math.isinf(lower) and math.isinf(upper):
            return stats.norm(mu, sigma)
        case "normal", {"mu": mu, "sigma": sigma}:
            return stats.truncnorm((lower - mu) / sigma, (upper - mu) / sigma, loc=mu, scale=sigma)
        case "log-normal", {"mu": mu, "sigma": sigma, "shift": shift}:
            return stats.lognorm(sigma, loc=shift, scale=math.exp(mu))
        case "gamma", {"shape": shape, "scale": scale, "shift": shift}:
            return stats.gamma(shape, loc=shift, scale=scale)
        case "point", {"value": value}:
            return stats.rv_discrete(values=([value], [1.0]))()
    raise ValueError(f"there is no {family} distribution with the parameters {dict(parameters)}")
