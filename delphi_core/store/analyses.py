"""Stores the outcome of a risk model, a stress test, an evaluation or a check."""

import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from delphi_core.plain import json_ready
from delphi_core.store.access import catch_up, is_read_only, open_journal
from delphi_core.store.catalogue import AnalysisRecord, ScoreRecord


def store_analysis(
    warehouse: Path,
    kind: str,
    outcome: object,
    *,
    study: str | None = None,
    model: str | None = None,
    verdict: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    scores: Iterable[Mapping[str, Any]] = (),
    texts: Iterable[str] = (),
    flow_run_id: str | None = None,
) -> list[str]:
    """Journal an outcome as its `--json` prints it, load the warehouse, and return any warning."""
    if is_read_only(warehouse):
        return [f"The result is not stored, as {warehouse} or its folder is read-only."]
    analysis_id = uuid.uuid4().hex[:20]
    analysis = AnalysisRecord(
        analysis_id=analysis_id,
        kind=kind,
        study=study,
        model=model,
        verdict=verdict,
        inputs=json_ready(inputs or {}),
        document=json_ready(outcome),
        flow_run_id=flow_run_id,
    )
    with open_journal(warehouse, create=True) as journal:
        journal.store_texts(texts)
        journal.append(analysis, *(ScoreRecord(analysis_id=analysis_id, **row) for row in scores))
        return catch_up(warehouse, journal)
