"""The stored risk runs, stress tests and evaluations that bear on a study, and if they still do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from delphi_core.audit.archive import StudyArchive
from delphi_core.estimates.result import ResultRecord
from delphi_core.evaluation import track_record
from delphi_core.evaluation.request import EvaluationKind
from delphi_core.risk.study_inputs import MODEL_KEY
from delphi_core.store.catalogue import AnalysisRecord

_EVALUATIONS = f"kind IN {get_args(EvaluationKind)}"


@dataclass(frozen=True)
class Analysis:
    record: AnalysisRecord
    # Its quantities whose estimates are now other ones, stale or gone.
    overtaken: list[str]

    @property
    def scenarios(self) -> list[str]:
        """Those that a stress test was limited to."""
        return list(self.record.inputs.get(MODEL_KEY, {}).get("scenarios", ()))

    @property
    def model_fingerprint(self) -> str | None:
        return self.record.inputs.get(MODEL_KEY, {}).get("fingerprint")  # type: ignore[no-any-return]


def latest_analyses(
    record: StudyArchive, kind: str, results: Mapping[str, ResultRecord], stale: Collection[str]
) -> list[Analysis]:
    """Newest first. A stress test of some quantities or scenarios does not replace another's."""
    latest: dict[str, AnalysisRecord] = {}
    for analysis in reversed(record.analyses):
        if analysis.kind == kind:
            scope = analysis.inputs.get(MODEL_KEY, {})
            latest.setdefault(repr([scope.get("quantities"), scope.get("scenarios")]), analysis)
    return [Analysis(one, _overtaken(one, results, stale)) for one in latest.values()]


def _overtaken(
    analysis: AnalysisRecord, results: Mapping[str, ResultRecord], stale: Collection[str]
) -> list[str]:
    stated = {entry["quantity"]: entry for entry in analysis.document.get("estimates", ())}
    return [
        name
        for name, used in analysis.inputs.items()
        if name != MODEL_KEY
        and (name in stale or not _is_same(used, stated.get(name), results.get(name)))
    ]


def _is_same(
    used: Mapping[str, Any], stated: Mapping[str, Any] | None, result: ResultRecord | None
) -> bool:
    if result is None:
        # It may have taken the quantity from the study file, before any run stored it.
        return used["result_id"] is None
    if stated and any(stated[n] != getattr(result.in_force, n) for n in ("estimate", "p05", "p95")):
        return False
    if stated and used.get("panel") != result.panel:
        # The panel decides which inputs share an expert in a draw.
        return False
    return bool(used["fingerprint"] == result.fingerprint)


def track_records(record: StudyArchive) -> list[AnalysisRecord]:
    """The last scoring of each table of outcomes."""
    own = (analysis for analysis in record.analyses if analysis.kind == track_record.KIND)
    return list({analysis.document["table"]: analysis for analysis in own}.values())


def models_in(evaluation: AnalysisRecord) -> list[str]:
    return list(evaluation.document["models"])


def evaluations_of(record: StudyArchive, models: Collection[str]) -> list[AnalysisRecord]:
    """The last evaluation of each kind on each set of data, for any of these models.

    An evaluation on another study's known values is of that study's panel, and is left out.
    """
    latest = {}
    for analysis in record.select(AnalysisRecord, _EVALUATIONS):
        if analysis.study in (None, record.name) and any(m in models for m in models_in(analysis)):
            document = analysis.document
            parts = document.get("verdicts") or document.get("results") or [document]
            data = [one["benchmark"] for one in parts]
            latest[analysis.kind, analysis.model, *data] = analysis
    return list(latest.values())
