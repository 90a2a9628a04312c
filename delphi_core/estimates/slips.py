"""Signs of a slip in a unit or a bound, which the stated numbers alone show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist, fmean, median

from delphi_core.estimates.cautions import Caution
from delphi_core.formatting import number
from delphi_core.stats.support import Support

# The 5th, 50th and 95th percentiles.
Points = Sequence[float]

# Half of 100, so that a percentage written for a fraction is caught.
_FAR = 50
_MOST_BELOW_ZERO = 0.01
_NORMAL = NormalDist()

NEGATIVE = Caution(
    "negative",
    "No stated range goes below zero, but over 1% of the distribution does, so a risk model would "
    "draw negative values. If there can be none, add min: 0.",
)


def reaches_below_zero(ranges: Sequence[Points], support: Support) -> bool:
    """With no lower bound, the lower tail is normal: 1,000 and 100,000 leave 4.8% below zero."""
    if support.lower > -math.inf or not ranges or any(low < 0 for low, _, _ in ranges):
        return False
    shares = (
        _NORMAL.cdf(_NORMAL.inv_cdf(0.05) * middle / (middle - low)) if low < middle else 0.0
        for low, middle, _ in ranges
    )
    return fmean(shares) > _MOST_BELOW_ZERO


def outliers(people: Mapping[str, Points], models: Sequence[Points] = ()) -> Iterator[Caution]:
    """People who are fiftyfold from the others' median, with a range that misses the others'."""
    for name, (low, estimate, high) in people.items():
        others = [*models, *(points for other, points in people.items() if other != name)]
        if not others:
            return
        usual_low, usual, usual_high = (median(column) for column in zip(*others, strict=True))
        if estimate * usual <= 0 or (low <= usual_high and usual_low <= high):
            continue
        factor = max(estimate / usual, usual / estimate)
        if factor >= _FAR:
            way = "smaller" if abs(estimate) < abs(usual) else "larger"
            yield Caution(
                "outlier",
                f"{name}'s estimate, {number(estimate)}, is {number(float(f'{factor:.2g}'))} times "
                f"{way} than the others' median, {number(usual)}, and it counts. Check its unit.",
            )
