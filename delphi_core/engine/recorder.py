"""Writes what the judge finds for one study: new elicitations, results and marks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from delphi_core.engine.jobs import Job, advance
from delphi_core.engine.outcomes import FailureKind, QuantityResult, shown_result, warning_fields
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.moves import MoveRecord, judge_move
from delphi_core.estimates.reasons import meanwhile
from delphi_core.estimates.resolution import with_fits
from delphi_core.estimates.result import MarkRecord, ResultRecord
from delphi_core.estimates.reuse import Policy
from delphi_core.estimates.standing import Standing
from delphi_core.library.readings import ReadingRecord
from delphi_core.protocol.brief import Reading
from delphi_core.protocol.transcript import read_transcript
from delphi_core.store.codec import Record, now
from delphi_core.store.journal import Journal
from delphi_core.study.relations import RelationCheck, RelationsRecord, check_relation


def _reason(judge: Judge, standing: Standing, problem: str) -> str:
    return "; ".join(filter(None, [judge.rule(standing.quantity.id).reason, problem]))


class Recorder:
    """`before_writing` is called ahead of every write, so that an idle run can leave no trace."""

    def __init__(self, judge: Judge, journal: Journal, before_writing: Callable[[], None]) -> None:
        self.judge = judge
        self.removed: list[str] = []
        # Quantities outside the run that are stale, and depend on a result that it changed.
        self.overtaken: list[str] = []
        self._shaken: set[str] = set()
        self._journal, self._before_writing = journal, before_writing
        self._run_id = judge.policy.run_id
        self._is_own = not judge.study.experiment
        self._before = {name: standing.stored for name, standing in judge.standings.items()}
        # Elicitations and readings, by id.
        self._stored: set[str] = set()
        self._worked_on: set[str] = set()
        self._published: dict[str, ResultRecord] = {}
        self._beyond_noise: dict[str, bool] = {}
        self._unreported: list[QuantityResult] = []

    def start(self) -> list[Job]:
        """Record all that needs no call, and return the jobs that do."""
        with self._journal.transaction():
            self._write(*self.judge.lineage.renames_of(self.judge.standings))
            if self._is_own:
                self._mark_those_that_left()
                self._store_relations()
            if self.judge.policy.named:
                self._mark_others(self._onlooker())
            return self._absorb(self.judge.in_order())

    def _store_relations(self) -> None:
        study = self.judge.study
        last = self._journal.last(RelationsRecord, study=study.name)
        if list(study.relations) != (last.relations if last else []):
            self._write(RelationsRecord(study=study.name, relations=list(study.relations)))

    def relation_checks(self) -> list[RelationCheck]:
        """After `finish`, on the estimates that then stand, be they this run's or not."""
        relations, estimates = self.judge.study.relations if self._is_own else (), {}
        for name in {name for relation in relations for name in relation.quantities}:
            if (stored := self.judge.stored(name)) and not self._is_outdated(stored):
                estimates[name] = stored.in_force.estimate
        return [check_relation(relation, estimates) for relation in relations]

    def _mark_those_that_left(self) -> None:
        """A run of some quantities removes only their own former ids."""
        judge, own = self.judge, {"study": self.judge.study.name, "experiment": ""}
        former = {one for name in judge.standings for one in judge.lineage.ids(name)}
        for name in self._journal.quantities(ResultRecord, **own):
            if name in judge.study.by_id or not (last := judge.stored(name)):
                continue
            if judge.policy.named and name not in former:
                self._mark(last, "outdated", "no longer in the study")
            else:
                self._mark(last, "removed", "no longer in the study")
                self.removed.append(name)

    def _mark_others(self, onlooker: Judge) -> None:
        """Those outside the run get no new result, but SQL must say whether theirs stands."""
        for name, standing in onlooker.standings.items():
            if name in self.judge.standings or not standing.stored:
                continue
            if standing.is_current:
                self._mark(standing.stored, "current", "its inputs are as they were")
            elif not self._only_tries_another_model(standing):
                self._mark_outdated(onlooker, standing)

    def _only_tries_another_model(self, standing: Standing) -> bool:
        """Trying one quantity with `--model` says nothing of the others' results."""
        if not (self.judge.study.has_other_model and standing.stored):
            return False
        return any(m.name not in standing.brief.panel.model_names for m in standing.stored.models)

    def _mark_dependants(self, name: str) -> None:
        """Those outside the run, in case it is killed. `finish` explains or clears the marks."""
        reached = self.judge.dependencies.resting_on(name, self._shaken)
        self._shaken |= reached
        for other in sorted(reached - self.judge.standings.keys()):
            if stored := self.judge.stored(other):
                self._mark_unless_outdated(stored, f"it depends on {name}, which has changed")

    def _is_outdated(self, result: ResultRecord) -> bool:
        mark = self._journal.last(MarkRecord, result_id=result.result_id)
        return mark is not None and mark.status == "outdated"

    def _mark_unless_outdated(self, result: ResultRecord, reason: str) -> None:
        if not self._is_outdated(result):
            self._mark(result, "outdated", reason)

    def conclude(self, job: Job) -> list[Job]:
        """Record what a job came to, and return the jobs that were waiting for it."""
        with self._journal.transaction():
            return self._absorb(self._assess_after(job))

    def _assess_after(self, job: Job) -> list[Standing]:
        if isinstance(job.brief, Reading):
            return self.judge.update(self.judge.librarian.conclude(job.brief))
        return self.judge.update([job.brief.quantity.id])

    def _write(self, *records: Record) -> None:
        if records:
            self._before_writing()
            self._journal.append(*records)

    def _absorb(self, standings: Iterable[Standing]) -> list[Job]:
        jobs, queue = [], [standing.quantity.id for standing in standings]
        for name in queue:
            standing = self.judge.standings[name]
            self._store_findings(standing)
            if standing.result:
                self._publish(self.judge, standing, standing.result)
                continue
            if (stored := standing.stored) and not self.judge.root_cause(standing).is_second_try:
                # Marked now in case the run is killed; `finish` gives the reason.
                reason = _reason(self.judge, standing, "the refresh has not finished")
                self._mark_unless_outdated(stored, reason)
            for job in self._new_jobs(standing):
                if advance(self._journal, job, self._run_id)[1]:
                    jobs.append(job)
                else:
                    queue += [changed.quantity.id for changed in self._assess_after(job)]
        return jobs

    def _store_findings(self, standing: Standing) -> None:
        """What the judge saw for the first time. An experiment's own variations are not kept."""
        if self.judge.study.answers_scope["experiment"]:
            return
        self._write(*standing.vetted.unrecorded)
        standing.vetted.unrecorded.clear()
        if (selection := standing.selection) and (record := selection.unrecorded):
            self._write(record)
            self._journal.store_texts(selection.texts)
            self.judge.librarian.note_recorded(record)
            selection.unrecorded = None

    def _new_jobs(self, standing: Standing) -> list[Job]:
        study, jobs = self.judge.study, []
        if standing.selection and standing.stage == "unread":
            for reading in standing.selection.readings:
                if reading.id not in self._worked_on:
                    if not self._journal.last(ReadingRecord, reading_id=reading.id):
                        self._write(ReadingRecord.of(reading, self._run_id))
                    jobs.append(Job(reading.id, f"library · {reading.passages[0].source}", reading))
        elif choice := standing.choice:
            self._store_elicitation(standing)
            if standing.stage == "open" and choice.record.elicitation_id not in self._worked_on:
                replicate = "" if study.replicate is None else f"run {study.replicate + 1}"
                name = " · ".join(filter(None, [study.experiment, replicate, standing.quantity.id]))
                jobs.append(Job(choice.record.elicitation_id, name, standing.brief))
        if jobs:
            self._before_writing()
        self._worked_on.update(job.elicitation_id for job in jobs)
        return jobs

    def _store_elicitation(self, standing: Standing) -> None:
        choice = standing.choice
        if choice and choice.inherited and choice.record.elicitation_id not in self._stored:
            self._stored.add(choice.record.elicitation_id)
            self._write(choice.record, *choice.inherited.replies, *choice.inherited.closings)
            evidence = (item.text for item in standing.quantity.evidence)
            self._journal.store_texts([standing.brief.context, *evidence])

    def _publish(self, judge: Judge, standing: Standing, result: ResultRecord) -> None:
        published = self._published.get(result.quantity)
        if result is standing.stored:
            self._mark(result, "current", "its inputs are as they were")
        elif not (published and published.result_id == result.result_id):
            result = replace(result, reason=judge.changes(standing), recorded_at=now())
            if self._is_own and result.members:
                result = with_fits(result)
            self._store_elicitation(standing)
            self._write(result, *self._move_to(result))
            if result.given:
                self._journal.store_texts(item.text for item in standing.quantity.evidence)
            self._published[result.quantity] = result
            if self.judge.policy.named:
                self._mark_dependants(result.quantity)
            self._unreported.append(self._shown(standing, result))

    def _move_to(self, result: ResultRecord) -> list[MoveRecord]:
        """From the last row of its history, if that move can be judged."""
        own = {"study": result.study, "experiment": "", "quantity": result.quantity}
        before = self._journal.last(ResultRecord, **own) if self._is_own else None
        transcript_of = partial(read_transcript, self._journal)
        verdict = judge_move(before, result, transcript_of) if before else None
        if before is None or verdict is None:
            return []
        name = result.result_id
        self._beyond_noise[name] = verdict
        return [
            MoveRecord(
                result_id=name,
                previous_id=before.result_id,
                beyond_noise=verdict,
                recorded_at=result.recorded_at,
            )
        ]

    def take_changes(self) -> list[QuantityResult]:
        """Report the results that were stored since this was last called."""
        changes, self._unreported = self._unreported, []
        return changes

    def _mark(
        self, result: ResultRecord, status: Literal["current", "outdated", "removed"], reason: str
    ) -> bool:
        last = self._journal.last(MarkRecord, result_id=result.result_id)
        is_same = (last.status, last.reason) == (status, reason) if last else status == "current"
        if is_same or not self._is_own:
            return False
        name, run_id = result.result_id, self._run_id
        self._write(MarkRecord(result_id=name, status=status, reason=reason, run_id=run_id))
        return True

    def _mark_outdated(self, judge: Judge, standing: Standing, problem: str = "") -> None:
        if standing.stored:
            self._mark(standing.stored, "outdated", _reason(judge, standing, problem))

    def _onlooker(self) -> Judge:
        """The judge that `status` would ask now."""
        policy = Policy("look", self._run_id, self.judge.policy.started_at)
        return Judge(self.judge.study, self._journal, policy, self.judge.endpoints)

    def mark_stale(self, problem: str) -> None:
        """For a refresh that cannot start."""
        with self._journal.transaction():
            judge = self._onlooker()
            for standing in judge.in_order():
                if not standing.is_current:
                    self._mark_outdated(judge, standing, problem)

    def finish(self, stopped: str | None) -> list[QuantityResult]:
        """Report each quantity. `stopped` says why any that are still open were left so."""
        standings = self.judge.in_order()
        unfinished = f"not finished: {stopped}" if stopped else ""
        with self._journal.transaction():
            is_whole = not self.judge.policy.named and all(each.result for each in standings)
            if self._is_own and not is_whole:
                # The record is left as anyone who looks at it will find it.
                judge = self._onlooker()
                for standing in (judge.standings[each.quantity.id] for each in standings):
                    if standing.result:
                        self._publish(judge, standing, standing.result)
                    else:
                        is_open = judge.root_cause(standing).needs_calls
                        self._mark_outdated(judge, standing, unfinished if is_open else "")
                self._mark_others(judge)
                # What only waited for another's second try stands, whatever came of that.
                standings = [
                    seen
                    if own.blocker and (seen := judge.standings[own.quantity.id]).result
                    else own
                    for own in standings
                ]
                shaken = self._shaken - self.judge.standings.keys()
                self.overtaken = [
                    each.quantity.id
                    for each in judge.in_order()
                    if each.quantity.id in shaken and each.stored and not each.is_current
                ]
            return [self._report(standing, unfinished) for standing in standings]

    def _report(self, standing: Standing, unfinished: str) -> QuantityResult:
        if standing.result and not standing.problem:
            result = self._published.get(standing.quantity.id, standing.result)
            shown = self._shown(standing, result)
            if not standing.wait:
                return shown
            reason = "; ".join(filter(None, [shown.reason, meanwhile(standing)]))
            return replace(shown, status="waiting", reason=reason)
        root = self.judge.root_cause(standing)
        reason = unfinished if root.needs_calls else self.judge.obstacle(standing)
        is_kept = standing.sitting or (root.is_second_try and self.judge.policy.fresh_since)
        if is_kept and standing.stored:
            reason += "; the earlier result stays in force"
        return QuantityResult(
            quantity=standing.quantity.id,
            status="waiting" if root.stage == "waiting" else "failed",
            unit=standing.quantity.unit,
            panel=standing.quantity.panel,
            reason=reason,
            failure=self._failure_kind(root),
            previous_estimate=self._previous_estimate(standing),
            **warning_fields(standing.vetted.cautions),
        )

    def _failure_kind(self, root: Standing) -> FailureKind | None:
        if root.stage == "waiting":
            return None
        if root.needs_calls:
            return "unfinished"
        if root.failure and not root.failure.is_lasting:
            return "passing"
        return "earlier" if root.failure and root.failure.run_id != self._run_id else "lasting"

    def _shown(self, standing: Standing, result: ResultRecord) -> QuantityResult:
        is_changed = result.quantity in self._published
        how: Literal["elicited", "reused"]
        how = "elicited" if result.elicitation_id in self._worked_on else "reused"
        return replace(
            shown_result(result, standing.vetted.cautions),
            status="given" if result.given else how,
            reason=result.reason if is_changed else "",
            changed=is_changed,
            beyond_noise=self._beyond_noise.get(result.result_id),
            previous_estimate=self._previous_estimate(standing),
        )

    def _previous_estimate(self, standing: Standing) -> float | None:
        before = self._before[standing.quantity.id]
        return (
            before.in_force.estimate if before and before.unit == standing.quantity.unit else None
        )
