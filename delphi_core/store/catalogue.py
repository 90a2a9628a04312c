"""The tables that belong to no single elicitation."""

from dataclasses import dataclass
from typing import Any

from delphi_core.store.codec import Record


@dataclass(frozen=True, kw_only=True)
class OriginRecord(Record):
    """Ties a warehouse to the journal that it was loaded from."""

    TABLE = "origin"
    journal_id: str


@dataclass(frozen=True, kw_only=True)
class TextRecord(Record):
    TABLE = "texts"
    sha256: str
    text: str


@dataclass(frozen=True, kw_only=True)
class BindingRecord(Record):
    TABLE = "bindings"
    study: str
    path: str


@dataclass(frozen=True, kw_only=True)
class RunRecord(Record):
    TABLE = "runs"
    run_id: str
    study: str
    scheduled: bool
    flow_run_id: str | None
    versions: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class AnalysisRecord(Record):
    """The outcome of a risk model, a stress test, an evaluation or a data-quality check."""

    TABLE = "analyses"
    analysis_id: str
    kind: str
    study: str | None
    model: str | None
    verdict: str | None
    inputs: dict[str, Any]
    document: dict[str, Any]
    flow_run_id: str | None


@dataclass(frozen=True, kw_only=True)
class ScoreRecord(Record):
    TABLE = "scores"
    analysis_id: str
    dataset: str
    condition: str | None
    method: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    n: int | None
