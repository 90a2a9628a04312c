"""One study's rows of a view. Every row carries the warnings that go with its numbers."""

from pathlib import Path

import duckdb

from delphi_core.errors import BadInput, DelphiError, suggestion
from delphi_core.export.sheets import Sheet, write_csv, write_xlsx
from delphi_core.formatting import abridged, count
from delphi_core.grouping import grouped
from delphi_core.providers.model import SMALL_MODEL_WARNING, Model, model_warnings
from delphi_core.store.warehouse import Connection

FORMATS = ("csv", "parquet", "xlsx")
_MOST_NAMED = 5

_OWN = "FROM {view} WHERE study = $study ORDER BY quantity, valid_from"
_BY_MODEL = """
    SELECT *, CASE WHEN list_contains($small::VARCHAR[], model) THEN [$warning] ELSE [] END
        AS warnings
    FROM {view} WHERE study = $study
    ORDER BY experiment, quantity, elicitation_id, round, expert"""
_BY_RESULT = """
    SELECT v.*, e.valid_from, e.status, e.warnings
    FROM {view} v JOIN estimates e USING (result_id)
    WHERE v.study = $study ORDER BY v.quantity, e.valid_from, v.{order}"""
_BY_ANALYSIS = """
    SELECT v.*, coalesce((a.document -> 'warnings')::VARCHAR[], []) AS warnings
    FROM {view} v JOIN analyses a USING (analysis_id)
    -- An evaluation on a benchmark or a table belongs to no study, and bears on all.
    WHERE a.study = $study OR (a.study IS NULL AND a.kind <> 'risk')
    ORDER BY a.seq, v.{order}"""
VIEWS = {
    view: query.format(view=view, order=order)
    for view, query, order in [
        ("latest_estimates", _OWN, ""),
        ("estimates", _OWN, ""),
        ("judgements", _BY_MODEL, ""),
        ("calls", _BY_MODEL + ", attempt", ""),
        ("evidence_used", _BY_RESULT, "evidence_id"),
        ("distributions", _BY_RESULT, "expert NULLS FIRST, misfit"),
        ("quotations", _BY_MODEL + ", evidence_id, start_offset, text", ""),
        ("risk_outputs", _BY_ANALYSIS, "name"),
        ("stress_effects", _BY_ANALYSIS, "quantity, change"),
        ("evaluation_scores", _BY_ANALYSIS, "dataset, condition, method, metric"),
    ]
}
_MODELS_BEHIND = {
    "elicitation_id": "SELECT elicitation_id, model FROM replies",
    "result_id": "SELECT result_id, r.model FROM results JOIN replies r USING (elicitation_id)",
    "analysis_id": """
        SELECT analysis_id, r.model FROM analyses a
        JOIN (SELECT DISTINCT model FROM replies) r ON contains(a.model, r.model)""",
}


def _small_models(db: Connection, study: str) -> list[str]:
    query = "SELECT DISTINCT model FROM calls WHERE study = ?"
    return [model for (model,) in db.execute(query, [study]).fetchall() if Model(model).is_small]


def study_rows(db: Connection, study: str, view: str) -> duckdb.DuckDBPyRelation:
    if view not in VIEWS:
        hint = suggestion(view, VIEWS) or f" The views: {', '.join(VIEWS)}."
        raise BadInput(f"--view: there is no view {view!r}.{hint}")
    values: dict[str, object] = {"study": study}
    if "$small" in VIEWS[view]:
        values |= {"small": _small_models(db, study), "warning": SMALL_MODEL_WARNING}
    rows = db.sql(VIEWS[view], params=values)
    if not len(rows):
        raise DelphiError(f"{study} has no rows in {view}, so nothing was exported.")
    return rows


def write_rows(rows: duckdb.DuckDBPyRelation, view: str, path: Path, format: str) -> None:
    if format == "parquet":
        rows.write_parquet(str(path))
    else:
        write = write_csv if format == "csv" else write_xlsx
        write(path, Sheet(view, rows.columns, rows.fetchall()))


def export_warnings(db: Connection, study: str, rows: duckdb.DuckDBPyRelation) -> list[str]:
    """What must not be missed: a small model, outdated values, and quantities without any."""
    query = """
        SELECT 'outdated', quantity FROM latest_estimates
        WHERE study = $study AND status = 'outdated'
        UNION
        SELECT 'without an estimate', quantity FROM elicitations
        WHERE study = $study AND experiment = ''
            AND quantity NOT IN (SELECT quantity FROM estimates WHERE study = $study)
        ORDER BY ALL"""
    key = next(column for column in _MODELS_BEHIND if column in rows.columns)
    behind = db.sql(_MODELS_BEHIND[key]).join(rows.select(key), key, "semi").select("model")
    warnings = model_warnings(Model(name) for (name,) in behind.distinct().fetchall())
    found: list[tuple[str, str]] = db.execute(query, {"study": study}).fetchall()
    for state, names in grouped(found).items():
        named = ", ".join(abridged(names, _MOST_NAMED))
        warnings.append(f"{count(len(names), 'quantity', 'quantities')} {state}: {named}.")
    return warnings
