"""The values that a quantity can take."""

import math
from dataclasses import dataclass
from typing import Literal

Scale = Literal["logit", "log", "linear"]


@dataclass(frozen=True)
class Support:
    """Inclusive bounds, and the scale on which beliefs about the quantity are normal."""

    lower: float = -math.inf
    upper: float = math.inf
    scale: Scale = "linear"

    def __contains__(self, value: float) -> bool:
        return math.isfinite(value) and self.lower <= value <= self.upper

    def describe(self) -> str:
        if math.isinf(self.upper):
            return "any finite number" if math.isinf(self.lower) else f"at least {self.lower:.15g}"
        if math.isinf(self.lower):
            return f"at most {self.upper:.15g}"
        return f"from {self.lower:.15g} to {self.upper:.15g}"


PROBABILITY_SUPPORT = Support(0.0, 1.0, "logit")


def to_scale(value: float, scale: Scale) -> float:
    """The logit, the logarithm or the value itself. The ends of a scale are infinite."""
    if scale == "linear":
        return value
    if value <= 0:
        return -math.inf
    if scale == "log":
        return math.log(value)
    return math.log(value) - math.log1p(-value) if value < 1 else math.inf
