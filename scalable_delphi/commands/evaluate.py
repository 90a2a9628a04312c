"""`delphi evaluate`.

Each function raises `BadInput` before any call, and `DelphiError` if a data-quality check fails or
the budget runs out. With `dry_run`, it only says what the evaluation would take.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

from delphi_core.engine.forecast import Forecast
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE, Progress, RunOptions
from delphi_core.engine.outcomes import RunStopped
from delphi_core.engine.run import dry_run as forecast_run
from delphi_core.engine.run import open_run
from delphi_core.errors import BadInput
from delphi_core.evaluation.alignment import Alignment
from delphi_core.evaluation.calibration import Calibration
from delphi_core.evaluation.experiments import EvaluationPlan, plan_evaluation
from delphi_core.evaluation.personas import PersonaAblation
from delphi_core.evaluation.recall import Recall
from delphi_core.evaluation.request import EvaluationKind, EvaluationRequest
from delphi_core.evaluation.sensitivity import Sensitivity
from delphi_core.files.cells import parse_date
from delphi_core.providers.registry import DEFAULT_CONCURRENCY
from delphi_core.report.figure_files import require_folder
from delphi_core.store.access import open_journal
from delphi_core.study.folder import allowed_paths
from delphi_core.study.journal_texts import JournalTexts
from delphi_tasks.validator import start_validator


class _AnyEvaluation(TypedDict, total=False):
    table: str | Path | None
    model: str | None
    input_price: float | None
    output_price: float | None
    concurrency: int
    budget: float | None
    figures: str | Path | None
    warehouse: str | Path
    encoding: str
    on_progress: Callable[[Progress], None] | None


class _OfRecall(_AnyEvaluation, total=False):
    benchmark: str | Iterable[str]


class _Options(_AnyEvaluation, total=False):
    personas: str | None
    experts: int | None


class _Judged(_Options, total=False):
    baselines_only: bool
    cutoff: date | str | None


class _LeaveOneOut(_Judged, total=False):
    benchmark: str | Iterable[str]
    seed: int


class _OfStudy(_LeaveOneOut, total=False):
    allow_path: Iterable[str | Path]


@overload
def evaluate_calibration(
    study: str | Path | None = None, *, dry_run: Literal[True], **options: Unpack[_OfStudy]
) -> Forecast: ...
@overload
def evaluate_calibration(
    study: str | Path | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[_OfStudy],
) -> Calibration: ...
@in_its_warehouse
def evaluate_calibration(study: str | Path | None = None, **options: Any) -> Any:
    """Score a panel on a study's known values, a `table`, or a `benchmark` (default: all)."""
    return _evaluate("calibration", study=study, **options)


@overload
def evaluate_sensitivity(
    *, dry_run: Literal[True], **options: Unpack[_LeaveOneOut]
) -> Forecast: ...
@overload
def evaluate_sensitivity(
    *, dry_run: Literal[False] = False, **options: Unpack[_LeaveOneOut]
) -> Sensitivity: ...
def evaluate_sensitivity(**options: Any) -> Any:
    """Test whether a panel comes nearer to known values when it is told more."""
    return _evaluate("sensitivity", **options)


@overload
def evaluate_alignment(*, dry_run: Literal[True], **options: Unpack[_Judged]) -> Forecast: ...
@overload
def evaluate_alignment(
    *, dry_run: Literal[False] = False, **options: Unpack[_Judged]
) -> Alignment: ...
def evaluate_alignment(**options: Any) -> Any:
    """Compare a panel with human panels: those of Murray et al., or those in a `table`."""
    return _evaluate("alignment", **options)


@overload
def evaluate_personas(*, dry_run: Literal[True], **options: Unpack[_Options]) -> Forecast: ...
@overload
def evaluate_personas(
    *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> PersonaAblation: ...
def evaluate_personas(**options: Any) -> Any:
    """Compare diverse personas with uniform superforecasters, and with a repeat of themselves."""
    return _evaluate("personas", **options)


@overload
def evaluate_recall(*, dry_run: Literal[True], **options: Unpack[_OfRecall]) -> Forecast: ...
@overload
def evaluate_recall(*, dry_run: Literal[False] = False, **options: Unpack[_OfRecall]) -> Recall: ...
def evaluate_recall(**options: Any) -> Any:
    """Test whether a model knows the values of a `benchmark` or a `table` by heart."""
    return _evaluate("recall", **options)


def _evaluate(
    evaluation: EvaluationKind,
    *,
    study: str | Path | None = None,
    table: str | Path | None = None,
    benchmark: str | Iterable[str] = (),
    cutoff: date | str | None = None,
    allow_path: Iterable[str | Path] = (),
    dry_run: bool = False,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    figures: str | Path | None = None,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    on_progress: Callable[[Progress], None] | None = None,
    **others: Any,
) -> object:
    request = EvaluationRequest(
        evaluation,
        benchmarks=[benchmark] if isinstance(benchmark, str) else list(benchmark),
        table=str(table) if table else None,
        study=str(study) if study else None,
        cutoff=_day(cutoff),
        allow_path=list(map(str, allowed_paths(allow_path))),
        **others,
    )
    plan = plan_evaluation(request, JournalTexts(warehouse))
    options = RunOptions(Path(warehouse), concurrency, budget, on_progress=on_progress)
    if dry_run and request.baselines_only:
        raise BadInput("--dry-run: --baselines-only makes no call, so there is nothing to count.")
    if dry_run:
        return forecast_run(plan.studies, options)
    _refuse_bad_input(plan, options, Path(figures or options.warehouse.parent / "figures"))

    start_validator()
    from delphi_flows.evaluate import evaluate
    from delphi_flows.runtime.handover import Handover, run_flow

    try:
        return run_flow(
            evaluate,
            Handover(options),
            options.tell,
            **asdict(request),
            concurrency=concurrency,
            budget=budget,
            figures=str(figures) if figures else None,
            warehouse=str(options.warehouse),
        )
    except RunStopped as stop:
        # Its result is that of one experiment, which could be taken for the evaluation's.
        raise RunStopped(str(stop)) from None


def _refuse_bad_input(plan: EvaluationPlan, options: RunOptions, figures: Path) -> None:
    """Find a missing key or price, or a wrong path, without the wait for Prefect."""
    require_folder(figures)
    if options.budget is not None:
        plan.require_prices()
    if plan.studies:
        with open_run(plan.studies, options):
            return
    with open_journal(options.warehouse, create=True):
        pass  # refuses, before any work, files that cannot be used


def _day(cutoff: date | str | None) -> date | None:
    try:
        return parse_date(cutoff) if isinstance(cutoff, str) else cutoff
    except ValueError as error:
        raise BadInput(f"--cutoff: {error}.") from None
