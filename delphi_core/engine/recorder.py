"""Writes what the judge finds for one study: new elicitations, results and marks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal

from delphi_core.engine.jobs import Job, advance
from delphi_core.engine.outcomes import QuantityResult, shown_result
from delphi_core.estimates.judge import Judge, Standing
from delphi_core.estimates.resolution import with_fits
from delphi_core.estimates.result import MarkRecord, ResultRecord
from delphi_core.estimates.reuse import Policy
from delphi_core.store.codec import Record, now
from delphi_core.store.journal import Journal


class Recorder:
    """`before_writing` is called ahead of every write, so that an idle run can leave no trace."""

    def __init__(self, judge: Judge, journal: Journal, before_writing: Callable[[], None]) -> None:
        self.judge = judge
        self.removed: list[str] = []
        self._journal, self._before_writing = journal, before_writing
        self._run_id = judge.policy.run_id
        self._is_own = not judge.study.experiment
        self._before = {name: standing.stored for name, standing in judge.standings.items()}
        # Elicitations, by id.
        self._stored: set[str] = set()
        self._worked_on: set[str] = set()
        self._published: dict[str, ResultRecord] = {}
        self._unreported: list[QuantityResult] = []

    def start(self) -> list[Job]:
        """Record all that needs no call, and return the jobs that do."""
        study, standings = self.judge.study, self.judge.in_order()
        with self._journal.transaction():
            self._write(*self.judge.lineage.unrecorded)
            if not study.answers_scope["experiment"]:
                self._write(*(seen for each in standings for seen in each.vetted.unrecorded))
            own = {"study": study.name, "experiment": ""}
            for name in self._journal.quantities(ResultRecord, **own):
                if self._is_own and name not in study.by_id:
                    last = self._journal.last(ResultRecord, **own, quantity=name)
                    if last and self._mark(last, "removed", "no longer in the study"):
                        self.removed.append(name)
            return self._absorb(standings)

    def conclude(self, job: Job) -> list[Job]:
        """Record what a job came to, and return the jobs that were waiting for it."""
        with self._journal.transaction():
            return self._absorb(self.judge.update([job.brief.quantity.id]))

    def _write(self, *records: Record) -> None:
        if records:
            self._before_writing()
            self._journal.append(*records)

    def _absorb(self, standings: Iterable[Standing]) -> list[Job]:
        jobs, queue = [], [standing.quantity.id for standing in standings]
        for name in queue:
            standing = self.judge.standings[name]
            if standing.result:
                self._publish(self.judge, standing, standing.result)
                continue
            if (stored := standing.stored) and not self.judge.root_cause(standing).is_second_try:
                # Marked now in case the run is killed; `finish` gives the reason.
                mark = self._journal.last(MarkRecord, result_id=stored.result_id)
                if not (mark and mark.status == "outdated"):
                    self._mark_outdated(self.judge, standing, "the refresh has not finished")
            choice = standing.choice
            if choice and standing.stage == "open":
                if choice.record.elicitation_id in self._worked_on:
                    continue
                job = self._open(standing)
                if advance(self._journal, job, self._run_id)[1]:
                    jobs.append(job)
                else:
                    queue += [changed.quantity.id for changed in self.judge.update([name])]
            else:
                self._store_elicitation(standing)
        return jobs

    def _store_elicitation(self, standing: Standing) -> None:
        choice = standing.choice
        if choice and choice.inherited and choice.record.elicitation_id not in self._stored:
            self._stored.add(choice.record.elicitation_id)
            self._write(choice.record, *choice.inherited.replies, *choice.inherited.closings)
            evidence = (item.text for item in standing.quantity.evidence)
            self._journal.store_texts([standing.brief.context, *evidence])

    def _open(self, standing: Standing) -> Job:
        assert standing.choice
        study, name = self.judge.study, standing.choice.record.elicitation_id
        self._before_writing()
        self._store_elicitation(standing)
        self._worked_on.add(name)
        replicate = "" if study.replicate is None else f"run {study.replicate + 1}"
        label = " · ".join(filter(None, [study.experiment, replicate, standing.quantity.id]))
        return Job(name, label, standing.brief)

    def _publish(self, judge: Judge, standing: Standing, result: ResultRecord) -> None:
        published = self._published.get(result.quantity)
        if result is standing.stored:
            self._mark(result, "current", "its inputs are as they were")
        elif not (published and published.result_id == result.result_id):
            result = replace(result, reason=judge.changes(standing), recorded_at=now())
            if self._is_own and result.members:
                result = with_fits(result)
            self._store_elicitation(standing)
            self._write(result)
            if result.given:
                self._journal.store_texts(item.text for item in standing.quantity.evidence)
            self._published[result.quantity] = result
            self._unreported.append(self._shown(standing, result))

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
            reason = "; ".join(filter(None, [judge.rule(standing.quantity.id).reason, problem]))
            self._mark(standing.stored, "outdated", reason)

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
            if self._is_own and not all(standing.result for standing in standings):
                # The record is left as anyone who looks at it will find it.
                judge = self._onlooker()
                for standing in judge.in_order():
                    if standing.result:
                        self._publish(judge, standing, standing.result)
                    else:
                        is_open = judge.root_cause(standing).stage == "open"
                        self._mark_outdated(judge, standing, unfinished if is_open else "")
            return [self._report(standing, unfinished) for standing in standings]

    def _report(self, standing: Standing, unfinished: str) -> QuantityResult:
        if standing.result and not standing.problem:
            return self._shown(standing, self._published.get(standing.quantity.id, standing.result))
        root = self.judge.root_cause(standing)
        reason = unfinished if root.stage == "open" else self.judge.obstacle(standing)
        if root.is_second_try and self.judge.policy.fresh_since and standing.stored:
            reason += "; the earlier result stays in force"
        return QuantityResult(
            quantity=standing.quantity.id,
            status="waiting" if root.stage == "waiting" else "failed",
            unit=standing.quantity.unit,
            reason=reason,
            previous_estimate=self._previous_estimate(standing),
            warnings=[caution.text for caution in standing.vetted.cautions],
        )

    def _shown(self, standing: Standing, result: ResultRecord) -> QuantityResult:
        is_changed = result.quantity in self._published
        how: Literal["elicited", "reused"]
        how = "elicited" if result.elicitation_id in self._worked_on else "reused"
        return replace(
            shown_result(result, standing.vetted.cautions),
            status="given" if result.given else how,
            reason=result.reason if is_changed else "",
            changed=is_changed,
            previous_estimate=self._previous_estimate(standing),
        )

    def _previous_estimate(self, standing: Standing) -> float | None:
        before = self._before[standing.quantity.id]
        return (
            before.in_force.estimate if before and before.unit == standing.quantity.unit else None
        )
