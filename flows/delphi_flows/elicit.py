"""The elicitation flow."""

from contextvars import ContextVar
from dataclasses import dataclass

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.exceptions import TerminationSignal
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from delphi_core.engine.outcomes import QuantityResult, RunResult
from delphi_core.engine.run import Run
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


@dataclass
class _Work:
    session: Run
    results: list[RunResult] | None = None
    interruption: KeyboardInterrupt | None = None


# Not a parameter of the flow, since Prefect would send that to its server.
_work: ContextVar[_Work] = ContextVar("work")


@flow(name="elicit", flow_run_name="{study}", persist_result=False, retries=0)
def elicit(study: str, models: list[str], warehouse: str) -> State[None]:
    """Ask the panel about each quantity that is new or stale."""
    return _elicit(study)


def _elicit(study: str) -> State[None]:
    # Apart from the flow, whose own function and globals are pickled for Dask's workers.
    work = _work.get()
    session = work.session
    session.flow_run_id = str(flow_run.id)
    try:
        drive(session, session.start())
    except KeyboardInterrupt as interruption:
        work.interruption, session.stopped = interruption, "interrupted"
    except TerminationSignal:
        # SIGTERM, or Cancel in the UI. Prefect sets the state; what is done still gets loaded.
        session.stopped = "interrupted"
        session.finish()
        raise
    work.results = session.finish()
    rows = [
        _row(quantity, one.experiment)
        for one, result in zip(session.studies, work.results, strict=True)
        for quantity in result.quantities
    ]
    done = sum(row["status"] not in ("failed", "waiting") for row in rows)
    summary = (
        f"{done:,} of {count(len(rows), 'quantity', 'quantities')} done, with "
        f"{count(session.calls_done, 'call')}; cost {dollars(session.cost_usd)}."
    )
    publish_table("estimates", study, rows, summary)
    if all(result.ok for result in work.results):
        return Completed(message=summary)
    return Failed(message=f"{summary} {session.stopped or ''}")


def run_elicit_flow(session: Run) -> list[RunResult]:
    work = _Work(session)
    token = _work.set(work)
    try:
        with prefect_api(session.tell):
            warehouse = str(session.options.warehouse.absolute())
            state = elicit(session.name, list(session.plan.endpoints), warehouse, return_state=True)
    finally:
        _work.reset(token)
    if work.interruption:
        raise work.interruption
    if work.results is None:
        state.result()  # raises what went wrong
    return work.results or []
