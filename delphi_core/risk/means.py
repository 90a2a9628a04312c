"""A mean with its error, and when plain draws cannot be trusted for one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from delphi_core.risk.outputs import standard_error
from delphi_core.stats.distribution import Floats

# A standard error above this share of the mean is rough.
ROUGH = 0.05
BEYOND_CHANCE = 4


@dataclass(frozen=True)
class SampledMean:
    """The mean of a step's values, one for each draw."""

    step: int
    terms: Floats

    @cached_property
    def error(self) -> float:
        return standard_error(self.terms)

    @cached_property
    def value(self) -> float:
        return float(self.terms.mean() if self.error else self.terms[0])

    def __sub__(self, other: "SampledMean") -> "SampledMean":
        return SampledMean(self.step, self.terms - other.terms)


def falls_short(plain: Sequence[SampledMean], careful: Sequence[SampledMean]) -> bool:
    """Whether the careful means show any plain one, or a lead between two, to be off or rough."""
    best = int(np.argmin([each.value for each in careful]))
    for one, other in zip(plain, careful, strict=True):
        is_rough = one.error > ROUGH * min(abs(one.value), abs(other.value))
        if _misses(one, other) or (is_rough and one.error > 2 * other.error):
            return True
        lead, careful_lead = one - plain[best], other - careful[best]
        if _misses(lead, careful_lead) or (is_clear(careful_lead) and not is_clear(lead)):
            return True
    return False


def is_clear(lead: SampledMean) -> bool:
    return lead.value > 1.96 * lead.error


def _misses(plain: SampledMean, careful: SampledMean) -> bool:
    gap = plain - careful
    rounding = 1e-12 * abs(careful.value)
    return abs(gap.value) > max(BEYOND_CHANCE * gap.error, plain.error, rounding)
