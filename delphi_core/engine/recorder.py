"""Writes what a planner finds for one study: new elicitations, results and marks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from delphi_core.engine.jobs import Job, advance
from delphi_core.engine.outcomes import QuantityResult, obstacle, result_fields
from delphi_core.estimates.judge import ASKED_AFRESH, Planner, Standing
from delphi_core.estimates.result import MarkRecord, ResultRecord
from delphi_core.store.codec import now
from delphi_core.store.journal import Journal


class Recorder:
    """`before_writing` is called ahead of every write, so that an idle run can leave no trace."""

    def __init__(
        self, planner: Planner, journal: Journal, run_id: str, before_writing: Callable[[], None]
    ) -> None:
        self.planner = planner
        self.removed: list[str] = []
        self._journal = journal
        self._run_id = run_id
        self._before_writing = before_writing
        self._is_own = not planner.study.experiment
        self._worked_on: set[str] = set()
        self._published: dict[str, ResultRecord] = {}
        self._unreported: list[str] = []

    def start(self) -> list[Job]:
        """Record all that needs no call, and return the jobs that do."""
        study = self.planner.study
        with self._journal.transaction():
            for name in self._journal.quantities_with_results(study.name) if self._is_own else ():
                if name not in study.by_id:
                    last = self._journal.last(
                        ResultRecord, study=study.name, experiment="", quantity=name
                    )
                    if last and self._mark(last, "removed", "no longer in the study"):
                        self.removed.append(name)
            return self._absorb(self.planner.in_order())

    def conclude(self, job: Job) -> list[Job]:
        """Record what a job came to, and return the jobs that were waiting for it."""
        with self._journal.transaction():
            return self._absorb(self.planner.update([job.brief.quantity.id]))

    def _absorb(self, standings: Iterable[Standing]) -> list[Job]:
        jobs, queue = [], [standing.quantity.id for standing in standings]
        for name in queue:
            standing = self.planner.standings[name]
            if standing.result:
                self._publish(standing, standing.result)
                continue
            # Marked now in case the run is killed; `finish` gives the reason.
            mark = standing.stored and self._journal.last(
                MarkRecord, result_id=standing.stored.result_id
            )
            if not (mark and mark.status == "outdated"):
                self._mark_outdated(standing, "the refresh has not finished")
            if standing.state == "open" and name not in self._worked_on:
                job = self._open(standing)
                if advance(self._journal, job, self._run_id)[1]:
                    jobs.append(job)
                else:
                    queue += [changed.quantity.id for changed in self.planner.update([name])]
        return jobs

    def _open(self, standing: Standing) -> Job:
        choice, study, quantity = standing.choice, self.planner.study, standing.quantity
        assert choice
        self._before_writing()
        self._worked_on.add(quantity.id)
        if choice.is_new:
            self._journal.store_texts([study.context, *(item.text for item in quantity.evidence)])
            self._journal.append(
                choice.record, *choice.inherited.replies, *choice.inherited.closings
            )
        replicate = "" if study.replicate is None else f"run {study.replicate + 1}"
        name = " · ".join(filter(None, [study.experiment, replicate, quantity.id]))
        return Job(choice.record.elicitation_id, name, standing.brief)

    def _publish(self, standing: Standing, result: ResultRecord) -> None:
        if not standing.is_stale:
            self._mark(result, "current", "its inputs are as they were")
        elif result.quantity not in self._published:
            self._before_writing()
            result = replace(result, reason=self.planner.changes(standing), recorded_at=now())
            if self._is_own and result.members:
                result = _with_fits(result, standing)
            if result.given:
                self._journal.store_texts(item.text for item in standing.quantity.evidence)
            self._journal.append(result)
            self._published[result.quantity] = result
            self._unreported.append(result.quantity)

    def take_changes(self) -> list[QuantityResult]:
        """Report the results that were stored since this was last called."""
        names, self._unreported = self._unreported, []
        return [self._report(self.planner.standings[name], None) for name in names]

    def _mark(self, result: ResultRecord, status: Any, reason: str) -> bool:
        last = self._journal.last(MarkRecord, result_id=result.result_id)
        is_same = (last.status, last.reason) == (status, reason) if last else status == "current"
        if is_same or not self._is_own:
            return False
        self._before_writing()
        self._journal.append(
            MarkRecord(
                result_id=result.result_id, status=status, reason=reason, run_id=self._run_id
            )
        )
        return True

    def _mark_outdated(self, standing: Standing, problem: str) -> None:
        changes = self.planner.changes(standing) if standing.stored else ""
        # A second opinion that fails takes nothing from the first.
        if standing.stored and changes != ASKED_AFRESH:
            self._mark(standing.stored, "outdated", "; ".join(filter(None, [changes, problem])))

    def mark_stale(self, problem: str) -> None:
        """For a refresh that cannot start."""
        with self._journal.transaction():
            for standing in self.planner.in_order():
                if standing.is_stale:
                    self._mark_outdated(standing, problem)

    def finish(self, stopped: str | None) -> list[QuantityResult]:
        """Report each quantity. `stopped` says why any that are still open were left so."""
        with self._journal.transaction():
            return [self._report(standing, stopped) for standing in self.planner.in_order()]

    def _report(self, standing: Standing, stopped: str | None) -> QuantityResult:
        quantity, stored = standing.quantity, standing.stored
        comparable = stored if stored and stored.unit == quantity.unit else None
        common: dict[str, Any] = {
            "quantity": quantity.id,
            "unit": quantity.unit,
            "previous_estimate": comparable.in_force.estimate if comparable else None,
        }
        if standing.result:
            result = self._published.get(quantity.id, standing.result)
            how = "elicited" if quantity.id in self._worked_on else "reused"
            return QuantityResult(
                status="given" if quantity.given else how,  # type: ignore[arg-type]
                reason=result.reason if standing.is_stale else "",
                changed=standing.is_stale,
                **common,
                **result_fields(result),
            )
        state = self.planner.root_cause(standing).state
        problem = (
            f"not finished: {stopped}" if state == "open" else obstacle(self.planner, standing)
        )
        self._mark_outdated(standing, problem)
        return QuantityResult(
            status="waiting" if state == "waiting" else "failed", reason=problem, **common
        )


def _with_fits(result: ResultRecord, standing: Standing) -> ResultRecord:
    from delphi_core.estimates.aggregation import fitted, stored_members

    fits = fitted(stored_members(result.members), standing.quantity.support)
    warnings = list(result.warnings)
    if fits and fits[0]["poor"]:
        warnings.append(
            f"No standard distribution fits the pool well; the best is {fits[0]['family']}."
        )
    return replace(result, fits=fits, warnings=warnings)
