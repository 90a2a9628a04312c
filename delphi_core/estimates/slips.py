"""Signs of a slip in a unit or a bound, which the stated numbers alone show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist, fmean, median

from delphi_core.estimates.cautions import Caution
from delphi_core.formatting import number
from delphi_core.stats.summary import move_factor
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
    """People who are far from more than half of the others."""
    for name, points in people.items():
        others = [*models, *(theirs for other, theirs in people.items() if other != name)]
        far = [theirs[1] for theirs in others if _are_far_apart(points, theirs)]
        if 2 * len(far) > len(others):
            estimate, usual = points[1], median(far)
            factor = number(float(f"{move_factor(estimate, usual):.2g}"))
            way = "smaller" if abs(estimate) < abs(usual) else "larger"
            yield Caution(
                "outlier",
                f"{name}'s estimate, {number(estimate)}, is {factor} times {way} than the others', "
                f"about {number(usual)}. It counts as it stands, so check its unit.",
            )


def _are_far_apart(one: Points, other: Points) -> bool:
    """Whether the estimates differ fiftyfold, and the ranges do not meet."""
    do_meet = one[0] <= other[2] and other[0] <= one[2]
    return not do_meet and _FAR <= move_factor(one[1], other[1]) < math.inf
