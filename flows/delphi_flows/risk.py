"""The risk flow."""

from dataclasses import replace
from pathlib import Path

from prefect.runtime import flow_run

from delphi_core.formatting import apart, count, rounded, to_error
from delphi_core.providers.model import model_warnings
from delphi_core.risk.risk_case import RiskCase
from delphi_core.risk.risk_result import Output, RiskResult
from delphi_core.store.analyses import store_analysis
from delphi_flows.runtime.handover import Handover, delphi_flow
from delphi_flows.runtime.labels import label_run, study_tag
from delphi_tasks.artifacts import publish_table
from delphi_tasks.base import run_task


@delphi_flow(run_name="{study}")
def risk(study: str, warehouse: str, handover: Handover[RiskCase, RiskResult]) -> None:
    """Carry the estimates through the risk model."""
    case = handover.given
    label_run(study, tags=[study_tag(study)] if case.study else [])
    result = run_task("propagate", f"{study} · propagate", case.solve)

    def store() -> list[str]:
        return store_analysis(
            Path(warehouse),
            "risk",
            result,
            study=result.study,
            model=", ".join(case.study.model_names) if case.study else None,
            inputs=case.provenance,
            texts=[case.snapshot.text],
            flow_run_id=flow_run.get_id(),
        )

    behind = run_task("store", f"{study} · store", store)
    _publish(case, result)
    label_run(study, _title(result))
    handover.outcome = replace(result, warnings=(*result.warnings, *behind))


def _title(result: RiskResult) -> str:
    if not (headline := result.headline):
        return count(len(result.outputs), "output")
    return f"mean {headline.output} {rounded(headline.mean)} {headline.unit}".strip()


def _row(name: str, output: Output) -> dict[str, str]:
    levels = ("p05", "p50", "p95", "p99")
    cells = {
        "mean": to_error(output.mean, output.mc_error),
        "mc_error": rounded(output.mc_error, 2),
    }
    cells |= zip(levels, apart([getattr(output, level) for level in levels]), strict=True)
    return {"output": name} | cells | {"spread": output.label}


def _publish(case: RiskCase, result: RiskResult) -> None:
    rows = [_row(output.name, output) for output in result.outputs]
    if decision := result.decision:
        rows += [
            _row(f"option {each.name}{' (best)' if each.name == decision.best else ''}", each)
            for each in decision.options
        ]
    summary = (
        f"{count(len(result.outputs), 'output')} from {count(len(result.estimates), 'input')}."
    )
    publish_table(
        "risk", case.name, rows, " ".join([summary, *model_warnings(case.estimates.models)])
    )
