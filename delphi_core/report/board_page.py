"""One printed page for a board: the risk, whether it is acceptable, and what changed and why."""

from collections.abc import Sequence

from delphi_core.report.notices import Notice
from delphi_core.report.page import render
from delphi_core.report.period import Period


def board_page(period: Period, notices: Sequence[Notice]) -> str:
    """The template limits each list, and the style sheet each text, so that any study fits."""
    return render("summary", period.end, notices, period=period, anchors={})
