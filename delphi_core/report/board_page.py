"""One printed page for a board: the risk, whether it is acceptable, and what changed and why."""

from collections.abc import Sequence

from delphi_core.report.notices import Notice
from delphi_core.report.page import render
from delphi_core.report.period import Period
from delphi_core.report.state import ReportState


def board_page(state: ReportState, period: Period | None, notices: Sequence[Notice]) -> str:
    """The template limits each list, and the style sheet each text, so that any study fits."""
    return render("summary", state, notices, period=period, anchors={})
