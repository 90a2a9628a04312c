"""Fits named distributions to percentiles, for use in other risk tools."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from delphi_core.stats import families
from delphi_core.stats.distribution import Floats
from delphi_core.stats.measures import Family, Fit
from delphi_core.stats.support import Support

Fitter = Callable[[Floats, Floats, float, float], families.Candidate | None]

# Below 0.05, so that a fit with no mass at all beyond a stated 5th percentile is poor.
POOR_MISFIT = 0.04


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
    return list(_fits(tuple(levels), tuple(values), support))


# Experts favour round numbers, so a large study states the same percentiles many times.
@lru_cache(maxsize=4096)
def _fits(levels: tuple[float, ...], values: tuple[float, ...], support: Support) -> list[Fit]:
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
