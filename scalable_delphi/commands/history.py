"""`delphi history`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from delphi_core.audit.archive import StudyArchive, study_name
from delphi_core.audit.history import Change, diffs, timelines
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.errors import DelphiError, require_among
from delphi_core.export.destination import format_of
from delphi_core.plain import data_frame
from delphi_core.providers.model import model_warnings
from delphi_core.report.figure_files import save_figure
from delphi_core.stats.summary import NUMBERS
from delphi_core.store.access import read_warehouse

if TYPE_CHECKING:
    import polars


@dataclass(frozen=True)
class History:
    study: str
    # By quantity, then oldest first.
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]

    def frame(self) -> "polars.DataFrame":
        """A row for each change. `evidence` lists the ids of the evidence that changed."""
        import polars

        time = polars.Datetime(time_zone="UTC")
        schema = {"quantity": str, "valid_from": time, "valid_to": time, "status": str}
        schema |= dict.fromkeys(("previous_estimate", *NUMBERS), float)
        schema |= dict.fromkeys(("unit", "source", "model", "reason", "result_id"), str)
        schema["beyond_noise"] = bool
        ids = [[item.id for item in change.evidence] for change in self.changes]
        evidence = polars.Series("evidence", ids, polars.List(str))
        return data_frame(self.changes, schema).with_columns(evidence)


@in_its_warehouse
def history(
    study: str | Path,
    quantity: str | None = None,
    *,
    diff: bool = False,
    plot: str | Path | None = None,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    encoding: str = "utf-8",
) -> History:
    """Each change of a study's estimates, with the evidence that changed.

    `study` is the study's file or its name. For one quantity, or with `diff`, each change of
    evidence comes with the lines that differ. `plot` names a PNG, SVG or PDF file to draw.
    """
    if plot:
        format_of(Path(plot), ("png", "svg", "pdf"))
    with read_warehouse(Path(warehouse)) as reading:
        record = StudyArchive(reading.db, study_name(reading.db, study, encoding))
        found = timelines(record)
        if not found:
            raise DelphiError(f"{record.name} has no estimate yet.")
        if quantity is not None:
            require_among(quantity, found, f"{record.name} has no estimate of")
        changes = found[quantity] if quantity else [c for one in found.values() for c in one]
        shown = {change.result_id for change in changes}
        models = [m for one in record.results if one.result_id in shown for m in one.models]
        if diff or quantity:
            full = diffs(record, [item for change in changes for item in change.evidence])
            changes = [replace(c, evidence=tuple(full[e] for e in c.evidence)) for c in changes]
    if plot:
        from delphi_core.report.history_figure import history_figure

        save_figure(history_figure(changes, record.time), Path(plot), models)
    return History(record.name, tuple(changes), (*model_warnings(models), *reading.warnings))
