"""The evaluation flow: guard the input, elicit, guard the answers, score, guard the scores."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from datetime import date
from pathlib import Path

from prefect.runtime import flow_run

from delphi_core.audit.attendance import thin_runs
from delphi_core.engine.options import DEFAULT_WAREHOUSE, RunOptions
from delphi_core.engine.outcomes import RunResult
from delphi_core.errors import DelphiError
from delphi_core.evaluation.answers import stored_run
from delphi_core.evaluation.experiments import Evaluation, EvaluationPlan, plan_evaluation
from delphi_core.evaluation.guards import answer_suites, input_suites, score_suites
from delphi_core.evaluation.recall import citing_recall
from delphi_core.evaluation.request import EvaluationKind, EvaluationRequest
from delphi_core.evaluation.verdicts import ByBenchmark
from delphi_core.formatting import count, interval, number
from delphi_core.providers.model import Model, model_warnings
from delphi_core.providers.registry import DEFAULT_CONCURRENCY
from delphi_core.report.evaluation_figures import write_figure
from delphi_core.store.access import read_warehouse
from delphi_core.store.analyses import store_analysis
from delphi_core.study.journal_texts import JournalTexts
from delphi_flows.launch import elicit_studies
from delphi_flows.runtime.deployed import is_deployed, require_absolute
from delphi_flows.runtime.handover import Handover, delphi_flow
from delphi_flows.runtime.labels import label_run, study_tag
from delphi_flows.runtime.logs import tidy_own_process
from delphi_tasks.artifacts import publish_table
from delphi_tasks.base import run_task
from delphi_tasks.quality import guard

_REQUESTED = {field.name for field in fields(EvaluationRequest)}


@delphi_flow(run_name="{evaluation}")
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
    handover: Handover[RunOptions, Evaluation] | None = None,
) -> Evaluation:
    """Score a panel against known values or human panels. The parameters are the command's."""
    if is_deployed():
        tidy_own_process()
        require_absolute(warehouse=warehouse, study=study, table=table, figures=figures)
    given = {name: value for name, value in locals().items() if value is not None}
    request = EvaluationRequest(**{name: given[name] for name in _REQUESTED & given.keys()})
    if require_pass:
        request.require_verdict()
    plan, path = plan_evaluation(request, JournalTexts(warehouse)), Path(warehouse)
    handover = handover or Handover(RunOptions(path, concurrency, budget))

    guard(f"{evaluation} · input", path, lambda: input_suites(plan))
    if baselines_only:
        result = run_task("score", f"{evaluation} · score", lambda: plan.score(None))
    else:
        result = _scored(evaluation, plan, elicit_studies(plan.studies, handover.given), path)
    guard(f"{evaluation} · scores", path, lambda: score_suites(result))

    folder = Path(figures) if figures else path.parent / "figures"
    names = [evaluation, *plan.datasets]
    figure = run_task("draw", f"{evaluation} · figure", lambda: write_figure(result, folder, names))
    result = replace(result, figure=figure)
    behind = run_task("store", f"{evaluation} · store", lambda: _store(request, plan, result, path))
    _publish(evaluation, plan, result)
    parts = filter(None, [evaluation, ", ".join(plan.datasets), _verdict(result)])
    label_run(*parts, tags=[study_tag(plan.datasets[0])] if study else [])
    if require_pass and _verdict(result) != "pass":
        raise DelphiError(f"the verdict is {_verdict(result)}.")
    handover.outcome = replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *behind])))
    return handover.outcome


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
    with read_warehouse(warehouse) as reading:
        suites = answer_suites(reading.db, results)
    guard(f"{evaluation} · answers", warehouse, lambda: suites)

    def score() -> Evaluation:
        with read_warehouse(warehouse) as reading:
            pairs = zip(plan.studies, results, strict=True)
            runs = [
                stored_run(reading.db, *pair, replay=evaluation == "calibration") for pair in pairs
            ]
            scored = plan.score(runs)
            if isinstance(scored, ByBenchmark):
                cited = citing_recall(reading.db, scored.verdicts, plan.benchmarks, plan.models)
                return replace(scored, verdicts=cited)
        return scored

    thin = thin_runs(quantity.missing for result in results for quantity in result.quantities)
    scored = run_task("score", f"{evaluation} · score", score)
    return replace(
        scored,
        models=tuple(plan.models),
        calls=first.calls,
        cost_usd=first.cost_usd,
        warnings=(*scored.warnings, *thin, *first.warnings),
    )


def _verdict(result: Evaluation) -> str | None:
    return getattr(result, "verdict", None)


def _store(
    request: EvaluationRequest, plan: EvaluationPlan, result: Evaluation, warehouse: Path
) -> list[str]:
    return store_analysis(
        warehouse,
        request.evaluation,
        result,
        study=plan.datasets[0] if request.study else None,
        model=", ".join(result.models) or None,
        verdict=_verdict(result),
        inputs=asdict(request),
        scores=result.score_rows(),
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
