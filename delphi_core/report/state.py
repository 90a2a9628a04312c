"""Where a study stands at one time: what both the dossier and the summary start from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.history import Change, timelines
from delphi_core.audit.relation_checks import relation_checks
from delphi_core.estimates.result import CookeScores, ResultRecord
from delphi_core.report.family_tables import FamilyTable, TableLine, family_tables
from delphi_core.report.latest_analyses import (
    Analysis,
    evaluations_of,
    latest_analyses,
    track_records,
)
from delphi_core.risk.earlier_runs import snapshot_hash, snapshot_of
from delphi_core.risk.risk_result import RiskResult, stored_result
from delphi_core.risk.study_inputs import section_fingerprint
from delphi_core.store.catalogue import AnalysisRecord
from delphi_core.study.relations import RelationCheck
from delphi_core.study.values import Study


@dataclass(frozen=True)
class Files:
    """What the study's files say today. Empty for an earlier time, or if they cannot be read."""

    study: Study | None = None
    # Why each stale quantity is.
    stale: Mapping[str, str] = field(default_factory=dict)
    problem: str | None = None
    # For each result that stays in force while people join its panel, how far that has come.
    waiting: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReportState:
    record: StudyArchive
    files: Files = field(default_factory=Files)

    @cached_property
    def timelines(self) -> dict[str, list[Change]]:
        return timelines(self.record)

    @cached_property
    def results(self) -> dict[str, ResultRecord]:
        """The last result of each quantity that was not removed, in the study's order if known."""
        by_id = {result.result_id: result for result in self.record.results}
        last = {name: changes[-1] for name, changes in self.timelines.items()}
        order = dict.fromkeys([*(self.files.study.by_id if self.files.study else ()), *last])
        return {
            name: by_id[last[name].result_id]
            for name in order
            if name in last and last[name].status != "removed"
        }

    @cached_property
    def stale(self) -> dict[str, str]:
        """Why each of `results` no longer answers what the study asks, if it does not."""
        study, reasons = self.files.study, {}
        for name in self.results:
            if study is None:
                reasons[name] = self.timelines[name][-1].outdated_because
            else:
                is_asked = name in study.by_id
                reasons[name] = self.files.stale.get(name) if is_asked else "no longer in the study"
        return {name: reason for name, reason in reasons.items() if reason}

    @cached_property
    def unanswered(self) -> dict[str, str]:
        """Why each quantity that was asked for has no result."""
        if self.files.study:
            return {name: why for name, why in self.files.stale.items() if name not in self.results}
        reasons = {}
        for name, elicitation in self.record.elicitations.items():
            if not elicitation.experiment and elicitation.quantity not in self.timelines:
                failures = self.record.transcripts[name].failures
                reasons[elicitation.quantity] = failures[-1].problem if failures else "unfinished"
        return reasons

    @cached_property
    def family_tables(self) -> list[FamilyTable]:
        return family_tables(self.results, self.files.study)

    @cached_property
    def lines(self) -> dict[str, TableLine]:
        """The row of each quantity that is in a family."""
        lines = (line for table in self.family_tables for line in table.lines)
        return {name: line for line in lines for name in line.quantities}

    def row_name(self, quantity: str) -> str:
        return self.lines[quantity].name if quantity in self.lines else ""

    @cached_property
    def relations(self) -> list[RelationCheck]:
        """The broken ones first."""
        return sorted(relation_checks(self.record), key=lambda check: check.holds is not False)

    @cached_property
    def models(self) -> list[str]:
        members = (member for result in self.results.values() for member in result.members)
        return list(dict.fromkeys(member.model for member in members if member.model))

    @cached_property
    def cooke_scores(self) -> dict[str | None, CookeScores]:
        """By panel, the scores behind its newest result."""
        oldest_first = sorted(self.results.values(), key=lambda result: result.recorded_at)
        return {each.panel: scores for each in oldest_first if (scores := each.diagnostics.cooke)}

    @cached_property
    def has_named_panels(self) -> bool:
        return any(result.panel for result in self.results.values())

    @cached_property
    def risk(self) -> Analysis | None:
        return next(iter(latest_analyses(self.record, "risk", self.results, self.stale)), None)

    @cached_property
    def risk_result(self) -> RiskResult | None:
        return stored_result(self.risk.record.document) if self.risk else None

    @cached_property
    def has_risk_model_changed(self) -> bool:
        """Whether the study's files hold another model than the last risk run's, or other rows."""
        risk, study = self.risk, self.files.study
        if not (risk and study):
            return False
        observed = {"observe": risk.record.document["observed"]}
        section = study.risk and study.risk.model_copy(update=observed)
        if not section or section_fingerprint(section) != risk.model_fingerprint:
            return True
        stored = snapshot_hash(risk.record) and snapshot_of(self.record, risk.record)
        return bool(stored and not stored.has_the_rows_of(study.quantities))

    @property
    def is_risk_out_of_date(self) -> bool:
        return bool(self.risk and self.risk.overtaken) or self.has_risk_model_changed

    @cached_property
    def stress_tests(self) -> list[Analysis]:
        return latest_analyses(self.record, "stress", self.results, self.stale)

    @cached_property
    def track_records(self) -> list[AnalysisRecord]:
        return track_records(self.record)

    @cached_property
    def evaluations(self) -> list[AnalysisRecord]:
        return evaluations_of(self.record, self.models)
