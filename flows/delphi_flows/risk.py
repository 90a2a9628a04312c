"""The risk flow."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from delphi_core.formatting import count, number
from delphi_core.providers.model import model_warnings
from delphi_core.risk.risk_case import RiskCase
from delphi_core.risk.risk_result import Output, RiskResult
from delphi_core.store.analyses import store_analysis
from delphi_flows.prefect_api import prefect_api
from delphi_tasks.analysis import propagate_estimates, store_outcome
from delphi_tasks.artifacts import publish_table


def _row(name: str, output: Output) -> dict[str, str]:
    numbers = ("mean", "mc_error", "p05", "p50", "p95", "p99")
    cells = {field: number(getattr(output, field)) for field in numbers}
    return {"output": name} | cells | {"spread": output.label}


def _publish(case: RiskCase, result: RiskResult) -> None:
    rows = [_row(output.name, output) for output in result.outputs]
    if decision := result.decision:
        rows += [
            _row(f"option {each.name}" + " (best)" * (each.name == decision.best), each)
            for each in decision.options
        ]
    summary = (
        f"{count(len(result.outputs), 'output')} from {count(len(result.estimates), 'input')}."
    )
    publish_table(
        "risk", case.name, rows, " ".join([summary, *model_warnings(case.estimates.models)])
    )


def run_risk_flow(case: RiskCase, warehouse_file: Path, tell: Callable[[str], None]) -> RiskResult:
    results: list[RiskResult] = []

    # The case is closed over, as Prefect would send a parameter to its server.
    @flow(name="risk", flow_run_name="{study}", persist_result=False, retries=0)
    def risk(study: str, warehouse: str) -> None:
        """Carry the estimates through the risk model."""
        result = propagate_estimates(f"{study} · propagate", case.solve)
        store = partial(
            store_analysis,
            Path(warehouse),
            "risk",
            result,
            study=result.study,
            model=", ".join(case.study.panel.model_names) if case.study else None,
            inputs=case.provenance,
            flow_run_id=str(flow_run.id),
        )
        behind = store_outcome(f"{study} · store", store)
        _publish(case, result)
        results.append(replace(result, warnings=(*result.warnings, *behind)))

    with prefect_api(tell):
        risk(case.name, str(warehouse_file.absolute()))
    return results[0]
