"""The stress flow: the elicitation flow runs every arm, and then the effects are tested."""

from collections.abc import Sequence
from dataclasses import replace

from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from delphi_core.engine.options import RunOptions
from delphi_core.engine.outcomes import RunResult
from delphi_core.formatting import count, dollars, number
from delphi_core.providers.model import model_warnings
from delphi_core.stats.effects import Effect
from delphi_core.store.access import open_journal
from delphi_core.store.analyses import store_analysis
from delphi_core.stress.stress_case import StressCase, score_stress
from delphi_core.stress.stress_result import StressResult
from delphi_flows.launch import elicit_studies
from delphi_flows.runtime.handover import Handover, delphi_flow
from delphi_flows.runtime.labels import label_run, study_tag
from delphi_tasks.artifacts import publish_table
from delphi_tasks.base import run_task


@delphi_flow(run_name="{study}")
def stress(
    study: str,
    replicates: int,
    warehouse: str,
    handover: Handover[tuple[StressCase, RunOptions], StressResult],
) -> State[None]:
    """Ask the panel again with evidence removed or assumptions added."""
    case, options = handover.given
    label_run(study, tags=[study_tag(study)])
    runs = elicit_studies(case.plan.studies, options)
    result = run_task("test effects", f"{study} · effects", lambda: _judged(case, runs, options))
    # A test that was cut short must not take the place of the last whole one.
    if not result.stopped:
        behind = run_task("store", f"{study} · store", lambda: _store(case, result, options))
        result = replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *behind])))
    rows = list(map(_row, result.effects))
    small = model_warnings(case.study.models)
    publish_table("stress", study, rows, " ".join([_summary(result), *small]))
    label_run(study, _found(result), tags=[] if result.ok else ["failed"])
    handover.outcome = result
    return (Completed if result.ok else Failed)(message=_summary(result))


def _judged(case: StressCase, runs: Sequence[RunResult], options: RunOptions) -> StressResult:
    with open_journal(options.warehouse, create=False) as journal:
        return score_stress(case, runs, journal)


def _store(case: StressCase, result: StressResult, options: RunOptions) -> list[str]:
    return store_analysis(
        options.warehouse,
        "stress",
        result,
        study=case.study.name,
        model=", ".join(case.study.model_names),
        inputs=case.provenance,
        flow_run_id=flow_run.get_id(),
    )


def _row(effect: Effect) -> dict[str, str]:
    numbers = ("baseline", "shift", "noise", "detectable", "p_value")
    cells = {field: number(getattr(effect, field)) for field in numbers}
    return {
        "quantity": effect.quantity,
        "change": effect.change,
        **cells,
        "verdict": effect.finding,
    }


def _found(result: StressResult) -> str:
    found = sum(bool(effect.load_bearing) for effect in result.effects)
    return f"{found:,} of {count(len(result.effects), 'change')} moved an estimate"


def _summary(result: StressResult) -> str:
    failed = "" if result.ok else f" {count(len(result.failures), 'run')} gave no estimate."
    return (
        f"{_found(result)} detectably, with "
        f"{count(result.calls, 'call')}; cost {dollars(result.cost_usd)}.{failed}"
    )
