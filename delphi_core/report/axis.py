"""The horizontal axis of the dossier's small plots. Places are percentages of a plot's width."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from delphi_core.formatting import number
from delphi_core.stats.support import Scale

# Values that span this factor, as amounts or as distances from certainty, need a stretched axis.
_WIDE = 25
_MARGIN = 0.04
# Wide enough for a label on a phone.
_TICK_GAP = 17
_ABBREVIATIONS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def _stretch(value: float, scale: Scale) -> float:
    if scale == "linear":
        return value
    if value <= 0 or (scale == "logit" and value >= 1):
        return math.copysign(math.inf, value - 0.5)
    return math.log(value) - (math.log1p(-value) if scale == "logit" else 0)


@dataclass(frozen=True)
class Axis:
    """`start` and `end` are on the stretched scale."""

    scale: Scale
    start: float
    end: float

    def place(self, value: float) -> float:
        """A value off the axis, as zero is off a logarithmic one, lies at its edge."""
        share = (_stretch(value, self.scale) - self.start) / (self.end - self.start)
        return round(100 * min(max(share, 0), 1), 1)

    def value(self, place: float) -> float:
        stretched = self.start + (self.end - self.start) * place / 100
        if self.scale == "linear":
            return stretched
        odds = math.exp(min(stretched, 700))
        return odds if self.scale == "log" else odds / (1 + odds)

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        """Places and labels, the roundest values first as far as there is room."""
        least, most = self.value(0), self.value(100)
        chosen: dict[float, str] = {}
        for value in self._round_values(least, most):
            place = self.place(value)
            if least <= value <= most and all(abs(place - p) >= _TICK_GAP for p in chosen):
                chosen[place] = _label(value)
        return sorted(chosen.items())

    def _round_values(self, least: float, most: float) -> list[float]:
        if self.scale == "linear":
            narrowest = (most - least) * (_TICK_GAP + 0.2) / 100
            power = 10.0 ** math.floor(math.log10(narrowest))
            step = next(power * m for m in (1, 2, 2.5, 5, 10) if power * m >= narrowest)
            return [step * n for n in range(math.ceil(least / step), math.floor(most / step) + 1)]
        smallest = least if self.scale == "log" else min(least, 1 - most)
        powers = range(
            math.ceil(math.log10(most)), math.floor(math.log10(smallest or 1e-300)) - 1, -1
        )
        values = [float(f"{digit}e{power}") for digit in (1, 3) for power in powers]
        if self.scale == "log":
            return values
        return [0.5, *(side for value in values if value < 0.5 for side in (value, 1 - value))]


def _label(value: float) -> str:
    for size, letter in _ABBREVIATIONS:
        if max(size, 1e4) <= abs(value) < 1e15:
            return number(value / size, 6) + letter
    return number(value, 6)


def axis_for(values: Iterable[float], scale: Scale) -> Axis:
    """An axis that holds every value. `scale` is the most that it may be stretched."""
    numbers = sorted(values)
    inside = [value for value in numbers if math.isfinite(_stretch(value, scale))]
    if scale != "linear" and inside and numbers[0] >= 0:
        is_wide = inside[-1] > _WIDE * inside[0]
        nears_one = scale == "logit" and 1 - inside[0] > _WIDE * (1 - inside[-1])
        if is_wide or nears_one:
            scale = "logit" if scale == "logit" and numbers[-1] > 0.5 else "log"
            return _padded(scale, _stretch(inside[0], scale), _stretch(inside[-1], scale))
    return _padded("linear", numbers[0], numbers[-1])


def _padded(scale: Scale, start: float, end: float) -> Axis:
    # Values that differ only by rounding are one point.
    span = end - start if not math.isclose(start, end) else 10 * (abs(start) or 1)
    return Axis(scale, start - _MARGIN * span, end + _MARGIN * span)
