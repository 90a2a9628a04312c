"""The evaluation flow: guard the input, elicit, guard the answers, score, guard the scores."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import asdict, replace
from datetime import date
from functools import partial
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from delphi_core.engine.options import DEFAULT_WAREHOUSE, Progress, RunOptions
from delphi_core.engine.outcomes import RunResult
from delphi_core.errors import DelphiError
from delphi_core.evaluation.answers import stored_run
from delphi_core.evaluation.experiments import Evaluation, EvaluationPlan, plan_evaluation
from delphi_core.evaluation.guards import answer_suites, input_suites, score_suites
from delphi_core.evaluation.request import EvaluationKind, EvaluationRequest
from delphi_core.formatting import count, interval, number
from delphi_core.providers.model import Model, model_warnings
from delphi_core.providers.registry import DEFAULT_CONCURRENCY
from delphi_core.quality.attendance import thin_runs
from delphi_core.report.evaluation_figures import write_figure
from delphi_core.store.access import read_current
from delphi_core.store.analyses import store_analysis
from delphi_flows.deployed import is_deployed, require_absolute
from delphi_flows.elicitation import elicit_studies
from delphi_flows.logs import tidy_own_process
from delphi_tasks.analysis import store_outcome
from delphi_tasks.artifacts import publish_table
from delphi_tasks.evaluation import draw_figure, score_panel
from delphi_tasks.quality import guard

# A function cannot be a deployed flow's parameter, so a caller in this process sets it here.
progress_listener: ContextVar[Callable[[Progress], None] | None] = ContextVar(
    "progress_listener", default=None
)


@flow(name="evaluate", flow_run_name="{evaluation}", persist_result=False, retries=0)
def evaluate(
    evaluation: EvaluationKind = "calibration",
    benchmarks: list[str] | None = None,
    table: str | None = None,
    study: str | None = None,
    model: str | None = None,
    personas: str | None = None,
    experts: int | None = None,
    baselines_only: bool = False,
    require_pass: bool = False,
    cutoff: date | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
    seed: int = 0,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    figures: str | None = None,
    warehouse: str = DEFAULT_WAREHOUSE,
    allow_path: list[str] | None = None,
    encoding: str = "utf-8",
) -> Evaluation:
    """Score a panel against known values or human panels. The parameters are the command's."""
    if is_deployed():
        tidy_own_process()
        require_absolute(warehouse=warehouse, study=study, table=table, figures=figures)
    request = EvaluationRequest(
        evaluation,
        benchmarks=benchmarks or (),
        table=table,
        study=study,
        model=model,
        personas=personas,
        experts=experts,
        baselines_only=baselines_only,
        cutoff=cutoff,
        input_price=input_price,
        output_price=output_price,
        seed=seed,
        allow_path=allow_path or (),
        encoding=encoding,
    )
    if require_pass:
        request.require_verdict()
    plan, path = plan_evaluation(request), Path(warehouse)
    options = RunOptions(path, concurrency, budget, on_progress=progress_listener.get())

    guard(f"{evaluation} · input", path, partial(input_suites, plan))
    if baselines_only:
        result = score_panel(f"{evaluation} · score", partial(plan.score, None))
    else:
        result = _scored(evaluation, plan, elicit_studies(plan.studies, options), path)
    guard(f"{evaluation} · scores", path, partial(score_suites, result))

    folder = Path(figures) if figures else path.parent / "figures"
    draw = partial(write_figure, result, folder, [evaluation, *plan.datasets])
    result = replace(result, figure=draw_figure(f"{evaluation} · figure", draw))
    behind = store_outcome(f"{evaluation} · store", partial(_store, request, plan, result, path))
    _publish(evaluation, plan, result)
    if require_pass and _verdict(result) != "pass":
        raise DelphiError(f"the verdict is {_verdict(result)}.")
    return replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *behind])))


def _scored(
    evaluation: EvaluationKind, plan: EvaluationPlan, results: Sequence[RunResult], warehouse: Path
) -> Evaluation:
    first = results[0]
    # A verdict on whatever was asked first would be a verdict on the budget.
    if first.stopped and not all(result.ok for result in results):
        raise DelphiError(
            f"the evaluation stopped after {count(first.calls, 'call')}: {first.stopped}. Its "
            "answers are stored, and the next run goes on from them."
        )
    with read_current(warehouse) as reading:
        suites = answer_suites(reading.db, results)
    guard(f"{evaluation} · answers", warehouse, lambda: suites)

    def score() -> Evaluation:
        with read_current(warehouse) as reading:
            pairs = zip(plan.studies, results, strict=True)
            runs = [stored_run(reading.db, *pair) for pair in pairs]
        return plan.score(runs)

    thin = thin_runs(quantity.missing for result in results for quantity in result.quantities)
    return replace(
        score_panel(f"{evaluation} · score", score),
        models=tuple(plan.models),
        calls=first.calls,
        cost_usd=first.cost_usd,
        warnings=(*thin, *first.warnings),
    )


def _verdict(result: Evaluation) -> str | None:
    return getattr(result, "verdict", None)


def _store(
    request: EvaluationRequest, plan: EvaluationPlan, result: Evaluation, warehouse: Path
) -> list[str]:
    rows = [asdict(row) | {"condition": row.condition or None} for row in result.metrics()]
    return store_analysis(
        warehouse,
        request.evaluation,
        result,
        study=plan.datasets[0] if request.study else None,
        model=", ".join(result.models) or None,
        verdict=_verdict(result),
        inputs=asdict(request),
        scores=[{key: row[key] for key in row if key != "evaluation"} for row in rows],
        flow_run_id=flow_run.get_id(),
    )


def _publish(evaluation: EvaluationKind, plan: EvaluationPlan, result: Evaluation) -> None:
    rows = [
        {
            "data set": row.dataset,
            "condition": row.condition,
            "method": row.method,
            "metric": row.metric,
            "value": number(row.value),
            "95% interval": interval(row.low, row.high),
        }
        for row in result.metrics()
    ]
    notes = [
        f"Verdict: {_verdict(result) or 'none'}.",
        f"{count(len(result.failures), 'question')} without a result.",
        *model_warnings(map(Model, result.models)),
    ]
    publish_table(evaluation, "-".join(plan.datasets), rows, " ".join(notes))
