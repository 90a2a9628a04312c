"""One page for a board: what moved between two times, why, and what that did to the risk."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from delphi_core.audit.history import Change, diffs
from delphi_core.report.notices import Notice
from delphi_core.report.page import render
from delphi_core.report.state import ReportState
from delphi_core.stats.summary import move_factor


@dataclass(frozen=True)
class Move:
    question: str
    before: Change
    after: Change
    reasons: list[str]


def board_page(start: ReportState, end: ReportState, notices: Sequence[Notice]) -> str:
    """`start` holds what was recorded before the period, and `end` all up to its close."""
    recent = {
        name: changes[len(start.timelines.get(name, ())) :]
        for name, changes in end.timelines.items()
    }
    moves = []
    for name in (name for name in end.results if name in start.results):
        before, after = start.timelines[name][-1], end.timelines[name][-1]
        if (before.estimate, before.unit) != (after.estimate, after.unit):
            reasons = list(dict.fromkeys(change.reason for change in recent[name]))
            moves.append(Move(end.results[name].question or name, before, after, reasons))
    moves.sort(key=lambda move: -move_factor(move.before.estimate, move.after.estimate))
    edits = Counter(e for changes in recent.values() for c in changes for e in c.evidence)
    explained = diffs(end.record, list(edits))
    return render(
        "summary",
        end,
        notices,
        start=start,
        moves=moves,
        added=[name for name in end.results if name not in start.results],
        removed=[name for name in start.results if name not in end.results],
        edits=[(explained[edit], times) for edit, times in edits.most_common()],
        anchors={},
    )
