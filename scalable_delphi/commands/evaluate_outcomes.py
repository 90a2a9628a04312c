"""`delphi evaluate outcomes`, which asks no model and so needs no flow."""

from dataclasses import asdict, replace
from pathlib import Path

from delphi_core.audit.archive import study_name
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.evaluation.outcome_table import match_outcomes, models_behind, read_outcomes
from delphi_core.evaluation.track_record import KIND, TrackRecord, track_record
from delphi_core.providers.model import Model, model_warnings
from delphi_core.report.figure_files import require_folder, save_figures
from delphi_core.store.access import is_read_only, read_warehouse
from delphi_core.store.analyses import store_analysis
from delphi_core.store.codec import now


@in_its_warehouse
def evaluate_outcomes(
    study: str | Path,
    table: str | Path,
    *,
    figures: str | Path | None = None,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    encoding: str = "utf-8",
) -> TrackRecord:
    """Score the estimates in force on each row's `as_of` day against its `value`. Calls nothing.

    `study` is the study's file or its name. The record is stored for the dossier.
    """
    table, warehouse = Path(table), Path(warehouse)
    if figures:
        require_folder(Path(figures))
    rows = read_outcomes(table, encoding)
    with read_warehouse(warehouse) as reading:
        name = study_name(reading.db, study, encoding)
        scored, unscored = match_outcomes(reading.db, name, rows)
        names = models_behind(reading.db, scored)
    models = list(map(Model, names))
    record = track_record(name, table.name, scored, unscored, now().date())
    record = replace(record, models=names, warnings=(*record.warnings, *model_warnings(models)))
    if record.reliability and (figures or not is_read_only(warehouse)):
        from delphi_core.report.evaluation_figures import reliability_figure

        figure = reliability_figure(list(map(asdict, record.reliability)))
        folder = Path(figures or warehouse.parent / "figures")
        (path,) = save_figures([(f"{KIND}-{name}-{table.stem}", figure)], folder, models)
        record = replace(record, figure=path)
    if not record.n:
        return record
    behind = store_analysis(
        warehouse,
        KIND,
        record,
        study=name,
        model=", ".join(names) or None,
        inputs={"table": table},
        scores=record.score_rows(),
    )
    warnings = dict.fromkeys([*record.warnings, *reading.warnings, *behind])
    return replace(record, warnings=tuple(warnings))
