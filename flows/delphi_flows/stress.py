"""The stress flow: the elicitation flow runs every arm, and then the effects are tested."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from prefect import flow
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
from delphi_core.stress.stress_case import StressCase, judge
from delphi_core.stress.stress_result import StressResult
from delphi_flows.elicitation import elicit_studies
from delphi_flows.prefect_api import prefect_api
from delphi_tasks.analysis import judge_effects, store_outcome
from delphi_tasks.artifacts import publish_table


def _row(effect: Effect) -> dict[str, str]:
    numbers = ("baseline", "shift", "noise", "detectable", "p_value")
    cells = {field: number(getattr(effect, field)) for field in numbers}
    return {
        "quantity": effect.quantity,
        "change": effect.change,
        **cells,
        "verdict": effect.finding,
    }


def _summary(result: StressResult) -> str:
    found = sum(bool(effect.load_bearing) for effect in result.effects)
    failed = f" {count(len(result.failures), 'run')} gave no estimate." * (not result.ok)
    return (
        f"{found:,} of {count(len(result.effects), 'change')} moved an estimate detectably, with "
        f"{count(result.calls, 'call')}; cost {dollars(result.cost_usd)}.{failed}"
    )


def _judged(case: StressCase, runs: Sequence[RunResult], warehouse: Path) -> StressResult:
    with open_journal(warehouse, create=False) as journal:
        return judge(case, runs, journal)


def run_stress_flow(case: StressCase, options: RunOptions) -> StressResult:
    results: list[StressResult] = []

    # The case is closed over, as Prefect would send a parameter to its server.
    @flow(name="stress", flow_run_name="{study}", persist_result=False, retries=0)
    def stress(study: str, replicates: int, warehouse: str) -> State[None]:
        """Ask the panel again with evidence removed or assumptions added."""
        runs = elicit_studies(case.plan.studies, options)
        result = judge_effects(f"{study} · effects", partial(_judged, case, runs, Path(warehouse)))
        # A test that was cut short must not take the place of the last whole one.
        if not result.stopped:
            store = partial(
                store_analysis,
                Path(warehouse),
                "stress",
                result,
                study=study,
                model=", ".join(case.study.panel.model_names),
                inputs=case.provenance,
                flow_run_id=str(flow_run.id),
            )
            behind = store_outcome(f"{study} · store", store)
            result = replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *behind])))
        results.append(result)
        rows = list(map(_row, result.effects))
        small = model_warnings(case.study.panel.models)
        publish_table("stress", study, rows, " ".join([_summary(result), *small]))
        return (Completed if result.ok else Failed)(message=_summary(result))

    with prefect_api(options.tell):
        warehouse = str(options.warehouse.absolute())
        state = stress(case.study.name, case.plan.replicates, warehouse, return_state=True)
    if not results:
        state.result()
    return results[0]
