"""`delphi risk`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, time
from pathlib import Path

from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE, Progress, RunOptions
from delphi_core.export.destination import format_of
from delphi_core.export.draws_file import write_draws
from delphi_core.report.figure_files import require_folder, save_figures
from delphi_core.risk.risk_case import compared_since, file_case, study_case
from delphi_core.risk.risk_result import RiskResult
from delphi_core.store.access import open_journal
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study
from delphi_core.study.moments import read_moment


@in_its_warehouse
def risk(
    source: str | Path,
    *more_files: str | Path,
    observe: Iterable[str] = (),
    mission_time: float | None = None,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    model: str | None = None,
    figures: str | Path | None = None,
    since: str | date | None = None,
    save_draws: str | Path | None = None,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
    on_progress: Callable[[Progress], None] | None = None,
) -> RiskResult:
    """Carry a study's estimates through its risk model, or solve a .xml tree or a .bif network.

    Calls no model. `observe` holds `VARIABLE=STATE` texts, and `figures` is a folder for plots.
    With `since`, the headline is compared with that of the last run before that day (UTC).
    `save_draws` names a Parquet file for the draws of the outputs and options.
    A tree may go on in `more_files`, and `mission_time` is its `system-mission-time`.
    Raises `BadInput` for a fault in the model, and for estimates that are missing or stale.
    """
    path, store = Path(source), Path(warehouse)
    observations = [observe] if isinstance(observe, str) else list(observe)
    day = read_moment("--since", since, time.min)
    if figures is not None:
        require_folder(Path(figures))
    if save_draws is not None:
        format_of(Path(save_draws), ["parquet"])
    if more_files or path.suffix.lower() in (".xml", ".bif"):
        case = file_case([path, *map(Path, more_files)], observations, mission_time)
    else:
        study = load_study(
            path,
            model=model,
            allow_path=allow_path,
            encoding=encoding,
            kept=JournalTexts(warehouse),
        )
        case = study_case(study, store, observations, mission_time)
    with open_journal(store, create=True):
        pass  # refuses, before any work, files that cannot be used
    if day is not None:
        case = compared_since(case, day, store)
    if save_draws is not None:
        write_draws(case.draws, Path(save_draws))

    from delphi_flows.risk import risk as flow
    from delphi_flows.runtime.handover import Handover, run_flow

    tell = RunOptions(store, on_progress=on_progress).tell
    result: RiskResult = run_flow(
        flow, Handover(case), tell, study=case.name, warehouse=str(store.absolute())
    )
    if figures is None:
        return result

    from delphi_core.report.risk_figures import risk_figures

    named = ((f"{case.name}-{name}", figure) for name, figure in risk_figures(result))
    return replace(result, figures=save_figures(named, Path(figures), case.estimates.models))
