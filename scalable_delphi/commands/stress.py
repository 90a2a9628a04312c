"""`delphi stress`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

from delphi_core.engine.forecast import Forecast
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE, Progress, RunOptions
from delphi_core.engine.outcomes import RunStopped
from delphi_core.engine.run import dry_run as forecast_run
from delphi_core.engine.run import open_run
from delphi_core.providers.registry import DEFAULT_CONCURRENCY
from delphi_core.report.figure_files import require_folder, save_figures
from delphi_core.store.access import open_journal
from delphi_core.stress.defaults import DEFAULT_REPLICATES
from delphi_core.stress.stress_case import stress_case
from delphi_core.stress.stress_result import StressResult
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study


class _StressArguments(TypedDict, total=False):
    quantities: Iterable[str]
    scenarios: Iterable[str]
    replicates: int
    warehouse: str | Path
    model: str | None
    concurrency: int
    budget: float | None
    figures: str | Path | None
    allow_path: Iterable[str | Path]
    encoding: str
    on_progress: Callable[[Progress], None] | None


@overload
def stress(
    study: str | Path, *, dry_run: Literal[True], **options: Unpack[_StressArguments]
) -> Forecast: ...
@overload
def stress(
    study: str | Path, *, dry_run: Literal[False] = False, **options: Unpack[_StressArguments]
) -> StressResult: ...
@in_its_warehouse
def stress(
    study: str | Path,
    *,
    quantities: Iterable[str] = (),
    scenarios: Iterable[str] = (),
    replicates: int = DEFAULT_REPLICATES,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    model: str | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    dry_run: bool = False,
    figures: str | Path | None = None,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
    on_progress: Callable[[Progress], None] | None = None,
) -> StressResult | Forecast:
    """Ask again without each piece of evidence, and under each scenario, and test the shifts.

    Naming `scenarios` leaves the evidence alone. If a run fails or the budget ends, the result's
    `ok` is false, and a second call goes on. Raises `BadInput` and `RunStopped` as `run` does.
    """
    loaded = load_study(
        study, model=model, allow_path=allow_path, encoding=encoding, kept=JournalTexts(warehouse)
    )
    options = RunOptions(Path(warehouse), concurrency, budget, on_progress=on_progress)
    if figures is not None:
        require_folder(Path(figures))
    with open_journal(options.warehouse, create=False) as journal:
        case = stress_case(loaded, journal, replicates, _names(quantities), _names(scenarios))
    if dry_run:
        forecast = forecast_run(case.plan.studies, options)
        return replace(forecast, warnings=(*case.warnings, *forecast.warnings))
    # A run refuses bad input as it opens, which must come before Prefect starts.
    with open_run(case.plan.studies, options):
        pass

    from delphi_flows.runtime.handover import Handover, run_flow
    from delphi_flows.stress import stress as flow

    try:
        result: StressResult = run_flow(
            flow,
            Handover((case, options)),
            options.tell,
            study=loaded.name,
            replicates=case.plan.replicates,
            warehouse=str(options.warehouse.absolute()),
        )
    except RunStopped as stop:
        # Its result is that of one arm, which could be taken for the study's.
        raise RunStopped(str(stop)) from None
    if figures is None:
        return result

    from delphi_core.report.risk_figures import effects_figure

    named = [(f"{result.study}-effects", effects_figure(result.effects))]
    return replace(result, figures=save_figures(named, Path(figures), loaded.models))


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
