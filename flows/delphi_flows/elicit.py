"""The elicitation flow."""

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from delphi_core.engine.outcomes import QuantityResult, RunResult
from delphi_core.engine.session import Session
from delphi_core.formatting import count, dollars, interval, number
from delphi_flows.driver import drive
from delphi_flows.prefect_api import prefect_api
from delphi_tasks.artifacts import publish_table


def _row(quantity: QuantityResult, experiment: str) -> dict[str, str]:
    return ({"experiment": experiment} if experiment else {}) | {
        "quantity": quantity.quantity,
        "status": quantity.status,
        "estimate": number(quantity.estimate),
        "unit": quantity.unit,
        "disagreement (95% CI)": interval(quantity.ci_low, quantity.ci_high),
        "uncertainty (p05 to p95)": interval(quantity.p05, quantity.p95),
        "experts": str(quantity.n_experts),
        "notes": " ".join([quantity.reason] * (quantity.estimate is None) + quantity.warnings),
    }


def run_elicit_flow(session: Session) -> list[RunResult]:
    results: list[RunResult] = []
    interruptions: list[BaseException] = []

    # The session is closed over, as Prefect would send a parameter to its server.
    @flow(name="elicit", flow_run_name="{study}", persist_result=False, retries=0)
    def elicit(study: str, models: list[str], warehouse: str) -> State[None]:
        """Ask the panel about each quantity that is new or stale."""
        session.flow_run_id = str(flow_run.id)
        try:
            drive(session, session.start())
        except KeyboardInterrupt as interruption:
            interruptions.append(interruption)
        results.extend(session.finish())
        rows = [
            _row(quantity, one.experiment)
            for one, result in zip(session.studies, results, strict=True)
            for quantity in result.quantities
        ]
        failed = sum(row["status"] == "failed" for row in rows)
        summary = (
            f"{len(rows) - failed:,} of {count(len(rows), 'quantity', 'quantities')} done, with "
            f"{count(session.calls_done, 'call')}; cost {dollars(session.cost_usd)}."
        )
        publish_table("estimates", study, rows, summary)
        return (
            Failed(message=f"{summary} {session.stopped or ''}")
            if failed
            else Completed(message=summary)
        )

    with prefect_api(session.tell):
        warehouse = str(session.options.warehouse.absolute())
        state = elicit(session.name, list(session.plan.endpoints), warehouse, return_state=True)
    if interruptions:
        raise interruptions[0]
    if not results:
        state.result()
    return results
