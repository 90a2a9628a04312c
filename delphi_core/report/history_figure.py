"""A figure of estimates over time."""

import math
from collections.abc import Sequence
from datetime import datetime

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from delphi_core.audit.history import Change
from delphi_core.formatting import number
from delphi_core.grouping import grouped
from delphi_core.report.figure_style import BLUE, RED
from delphi_core.stats.summary import move_factor

MAX_PANELS = 12


def history_figure(changes: Sequence[Change], until: datetime) -> Figure:
    """A panel for each quantity or, if there are many, for those that moved most."""
    timelines = [
        [change for change in timeline if change.unit == timeline[-1].unit]
        for timeline in grouped((change.quantity, change) for change in changes).values()
    ]
    title = "Estimates, with their uncertainty: the 5th to the 95th percentile.\n"
    title += "Red: the evidence changed. Hollow: the move is within noise."
    if len(timelines) > MAX_PANELS:
        title += f"\nThe {MAX_PANELS} of {len(timelines):,} quantities that moved most."
        timelines.sort(key=lambda one: -move_factor(one[0].estimate, one[-1].estimate))
    shown = timelines[:MAX_PANELS]
    columns = 1 if len(shown) <= 3 else 2
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(5 + 3 * columns, 1 + 2.3 * rows), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=10)
    for index, timeline in enumerate(shown, start=1):
        _draw(figure.add_subplot(rows, columns, index), timeline, until)
    return figure


def _day(moment: datetime) -> float:
    return float(date2num(moment))  # type: ignore[no-untyped-call]


def _draw(axes: Axes, timeline: Sequence[Change], until: datetime) -> None:
    for change in timeline:
        span = [_day(change.valid_from), _day(change.valid_to or until)]
        axes.fill_between(span, change.p05, change.p95, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(span, [change.estimate] * 2, color=BLUE)
        colour = RED if change.evidence else BLUE
        face = "white" if change.beyond_noise is False else colour
        axes.plot(span[0], change.estimate, "o", color=colour, markerfacecolor=face)
    least, most = min(c.p05 for c in timeline), max(c.p95 for c in timeline)
    if least > 0 and most > 100 * least:
        axes.set_yscale("log")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    locator = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.spines[["top", "right"]].set_visible(False)
    last = timeline[-1]
    standing = "" if last.status == "current" else f", {last.status}"
    axes.set_title(f"{last.quantity} ({last.unit}{standing})", loc="left", parse_math=False)
