"""The rule by which an adaptive panel stops early. docs/methods.md states it."""

import math
import statistics
from collections.abc import Collection, Sequence

from delphi_core.formatting import count
from delphi_core.protocol.judgements import Assessment
from delphi_core.protocol.transcript import EarlyStop
from delphi_core.stats.support import Support, to_scale
from delphi_core.study.values import Panel, Seat

# Half a standard deviation, as a 90% range is 3.29 of them. `verify` holds stored stops to this,
# so a lower limit must keep this one for them.
SPREAD_LIMIT = 0.15
# Two can agree by chance too easily.
SMALLEST_GROUP = 3


def first_group(panel: Panel, out: Collection[str] = ()) -> list[str]:
    """The first seat of each model, and then others in order, passing over those that are `out`.

    It is the whole panel if too few are left, or if a model has no seat left.
    """
    left = [seat for seat in panel.seats if seat.label not in out]
    leaders = {_voice(seat): seat.label for seat in reversed(left)}.values()
    others = [seat.label for seat in left if seat.label not in leaders]
    size = max(SMALLEST_GROUP, panel.quorum, len(leaders))
    group = {*leaders, *others[: size - len(leaders)]}
    return [
        seat.label for seat in panel.seats if seat.label in group or not can_speak_for(panel, group)
    ]


def can_speak_for(panel: Panel, group: Collection[str]) -> bool:
    """Whether these seats are enough for the others to go unasked."""
    heard = {_voice(seat) for seat in panel.seats if seat.label in group}
    is_enough = len(group) >= max(SMALLEST_GROUP, panel.quorum)
    return is_enough and all(_voice(seat) in heard for seat in panel.seats)


def _voice(seat: Seat) -> tuple[str, str | None]:
    """One model at two efforts counts as two."""
    return seat.model.name, seat.model.effort


def early_stop(
    judgements: Sequence[Assessment],
    support: Support,
    round: int,
    not_needed: Sequence[str] = (),
) -> EarlyStop | None:
    """The stop that these judgements allow, or None if they differ or there is only one."""
    spread = relative_spread(judgements, support)
    if len(judgements) < 2 or spread > SPREAD_LIMIT:
        return None
    who = [", ".join(one.expert for one in judgements if one.kind == "model")]
    if people := sum(one.kind == "person" for one in judgements):
        who.append(count(people, "person", "people"))
    reason = (
        f"{' and '.join(who)} agreed in round {round}: their estimates span {spread:.0%} of their "
        f"median 90% range, and the limit is {SPREAD_LIMIT:.0%}"
    )
    return EarlyStop(round, spread, list(not_needed), reason)


def relative_spread(judgements: Sequence[Assessment], support: Support) -> float:
    """(max g(median) − min g(median)) / median (g(p95) − g(p05)), g being the quantity's scale.

    With people it is the greater of that for everyone and for the models alone, so that a vague
    person cannot hide a difference between models. The rule is ours. Linear medians of 10, 11 and
    12, each with a range 20 wide, give 0.1.
    """
    models = [one for one in judgements if one.kind == "model"]
    return max(_spread_of(group, support) for group in (judgements, models))


def _spread_of(group: Sequence[Assessment], support: Support) -> float:
    if len({one.estimate for one in group}) < 2:
        return 0.0
    points = [[to_scale(x, support.scale) for x in one.three_points(support)] for one in group]
    medians = [median for _, median, _ in points]
    span, width = max(medians) - min(medians), statistics.median(_width(*three) for three in points)
    return span / width if width else math.inf


def _width(low: float, median: float, high: float) -> float:
    """An end at 0, or at certainty, is infinitely far off, so the other half counts twice."""
    halves = [half for half in (median - low, high - median) if math.isfinite(half)]
    return 2 * statistics.fmean(halves) if halves else 0.0
