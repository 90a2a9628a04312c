"""What changed between two times: the estimates that moved, and the new words behind each."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.history import Change, EvidenceChange, diffs, evidence_between
from delphi_core.estimates.moves import judge_move
from delphi_core.estimates.result import MarkRecord, ResultRecord
from delphi_core.report.state import ReportState
from delphi_core.risk.earlier_runs import RunComparison, what_changed
from delphi_core.risk.risk_result import RiskResult
from delphi_core.stats.summary import move_factor


@dataclass(frozen=True)
class NewWords:
    source: str
    # What was added or, if nothing was, what was taken out.
    text: str
    is_removed: bool
    # How many other pieces of the quantity's evidence changed too.
    others: int


@dataclass(frozen=True)
class Move:
    question: str
    before: Change
    after: Change
    reasons: list[str]
    beyond_noise: bool | None
    # Whether more than the evidence changed, so that the new words may not be the cause.
    has_other_reasons: bool
    words: NewWords | None

    @property
    def factor(self) -> float | None:
        """None across a change of unit, where the numbers cannot be compared."""
        is_comparable = self.before.unit == self.after.unit
        return move_factor(self.before.estimate, self.after.estimate) if is_comparable else None


@dataclass(frozen=True)
class Period:
    """`start` holds what was recorded before the period, and `end` all up to its close."""

    start: ReportState
    end: ReportState
    # The change of the headline, by cause.
    comparison: RunComparison | None

    @cached_property
    def added(self) -> list[str]:
        return [name for name in self.end.results if name not in self.start.results]

    @cached_property
    def removed(self) -> list[str]:
        return [name for name in self.start.results if name not in self.end.results]

    @cached_property
    def moves(self) -> list[Move]:
        """Those that are not known to be noise, by the largest factor first."""
        return [move for move in self._all_moves if move.beyond_noise is not False]

    @cached_property
    def weightiest_moves(self) -> list[Move]:
        """By their effect on the headline, where that is known."""
        changes = self.comparison.changes if self.comparison else ()
        own = (one for one in changes if one.kind in ("estimate", "override"))
        effects = {name: abs(one.amount) for one in own for name in one.quantities}
        return sorted(self.moves, key=lambda move: -effects.get(move.after.quantity, 0))

    @cached_property
    def earlier_risk(self) -> RiskResult | None:
        """The last risk run before the period, if there has been another since."""
        before, after = self.start.risk, self.end.risk
        is_new = before and after and before.record.analysis_id != after.record.analysis_id
        return self.start.risk_result if is_new else None

    @cached_property
    def noise(self) -> list[Move]:
        return [move for move in self._all_moves if move.beyond_noise is False]

    @cached_property
    def idle_edits(self) -> list[EvidenceChange]:
        """The changes of evidence that are behind none of `moves`, the most widely used first."""
        moving = {edit for move in self.moves for edit in self._edits[move.after.quantity]}
        return [edit for edit, _ in self._users.most_common() if edit not in moving]

    def idle_words(self, most: int) -> list[NewWords]:
        found = (new_words([self._explained[edit]], []) for edit in self.idle_edits[:most])
        return [words for words in found if words]

    @property
    def has_edits(self) -> bool:
        return bool(self._users)

    @cached_property
    def _recent(self) -> dict[str, list[Change]]:
        """The new results of each quantity that was there throughout."""
        return {
            name: changes
            for name in self.end.results
            if name in self.start.results
            and (changes := self.end.timelines[name][len(self.start.timelines[name]) :])
        }

    @cached_property
    def _edits(self) -> dict[str, tuple[EvidenceChange, ...]]:
        return {
            name: changes[0].evidence
            if len(changes) == 1
            else evidence_between(self.end.record, self.start.results[name], self.end.results[name])
            for name, changes in self._recent.items()
        }

    @cached_property
    def _users(self) -> Counter[EvidenceChange]:
        return Counter(edit for edits in self._edits.values() for edit in edits)

    @cached_property
    def _explained(self) -> dict[EvidenceChange, EvidenceChange]:
        return diffs(self.end.record, list(self._users), whole=True)

    @cached_property
    def _all_moves(self) -> list[Move]:
        moves = []
        for name, changes in self._recent.items():
            before, after = self.start.timelines[name][-1], changes[-1]
            if (before.estimate, before.unit) != (after.estimate, after.unit):
                question = self.end.results[name].question or name
                reasons = list(dict.fromkeys(change.reason for change in changes))
                verdict, words = self._beyond_noise(name), self._new_words(name)
                has_others = self._has_other_reasons(name)
                moves.append(Move(question, before, after, reasons, verdict, has_others, words))
        return sorted(moves, key=lambda move: -(move.factor or 1))

    def _beyond_noise(self, name: str) -> bool | None:
        if len(self._recent[name]) == 1:
            return self._recent[name][0].beyond_noise
        before, after = self.start.results[name], self.end.results[name]
        return judge_move(before, after, self.end.record.transcripts.__getitem__)

    def _has_other_reasons(self, name: str) -> bool:
        def all_but_evidence(result: ResultRecord) -> object:
            elicitation = self.end.record.elicitations.get(result.elicitation_id or "")
            asked = elicitation and {**elicitation.inputs, "evidence": None}
            people = [member for member in result.members if member.kind == "person"]
            return asked, result.basis.pool, result.override, [one.values for one in people]

        before, after = self.start.results[name], self.end.results[name]
        return all_but_evidence(before) != all_but_evidence(after)

    def _new_words(self, name: str) -> NewWords | None:
        """From the line that the panel quoted most, or else from the quantity's own evidence."""
        result = self.end.results[name]
        if result.source != "panel" or not result.elicitation_id:
            return None
        replies = self.end.record.transcripts[result.elicitation_id].replies
        quoted = [one.text for r in replies for one in r.quotations or () if one.evidence_id]
        edits = sorted(self._edits[name], key=self._users.__getitem__)
        return new_words([self._explained[edit] for edit in edits], quoted)


def new_words(edits: list[EvidenceChange], quoted: list[str]) -> NewWords | None:
    """Prefers words that were added, and among them those that are most often in `quoted`."""
    for sign in "+-":
        sides = [(e.source, [x[2:] for x in e.diff or () if x[0] == sign]) for e in edits]
        if sides := [(source, lines) for source, lines in sides if lines]:
            places = Counter(
                (side, line)
                for words in quoted
                for side, (_, lines) in enumerate(sides)
                if (line := _line_with(words, lines)) is not None
            )
            side, line = max(places, key=places.__getitem__, default=(0, 0))
            source, lines = sides[side]
            text = ("… " if line else "") + " ".join(lines[line:])
            return NewWords(source, text, sign == "-", len(edits) - 1)
    return None


def _line_with(words: str, lines: list[str]) -> int | None:
    """The line on which the words begin."""
    text = "\n".join(" ".join(line.casefold().split()) for line in lines)
    at = text.replace("\n", " ").find(" ".join(words.casefold().split()))
    return None if at < 0 else text.count("\n", 0, at)


def period_of(state: ReportState, since: datetime | None) -> Period | None:
    """Without `since`, the period of the last change. None if there has been none."""
    record, run = state.record, state.risk.record if state.risk else None
    is_in_period = run and (since is None or run.recorded_at > since)
    comparison = what_changed(record, run, since) if run and is_in_period else None
    since = since or (comparison.since.recorded_at if comparison else _before_last_change(state))
    if since is None:
        return None
    return Period(ReportState(StudyArchive(record.db, record.name, since)), state, comparison)


def _before_last_change(state: ReportState) -> datetime | None:
    own = [result for result in state.record.results if not result.experiment]
    last_run = own[-1].run_id
    if last_run == own[0].run_id:
        return None
    marks = state.record.select(MarkRecord, "run_id = $run", run=last_run)
    began = next(result.recorded_at for result in own if result.run_id == last_run)
    return min([began, *(mark.recorded_at for mark in marks)]) - timedelta(microseconds=1)
