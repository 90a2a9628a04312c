"""The scheduled flow: brings one study up to date, and tells what moved."""

import time
from functools import partial
from pathlib import Path

from prefect.client.schemas.objects import State
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from delphi_core.engine.options import RunOptions
from delphi_core.engine.outcomes import QuantityResult, RunResult, RunStopped
from delphi_core.errors import DelphiError
from delphi_core.formatting import count, dollars, interval, number
from delphi_core.providers.registry import DEFAULT_CONCURRENCY
from delphi_core.stats.summary import move_factor, moved_by_factor
from delphi_core.store.access import StudyLocked
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study
from delphi_core.study.values import Study
from delphi_flows.launch import elicit_studies
from delphi_flows.runtime.deployed import is_deployed, require_absolute
from delphi_flows.runtime.handover import delphi_flow
from delphi_flows.runtime.lifeline import stop_with_serve
from delphi_flows.runtime.logs import quiet_tasks, tidy_own_process
from delphi_tasks.artifacts import publish_table
from delphi_tasks.quality import check_warehouse

MOVED_EVENT = "delphi.estimate.moved"
_SETTLING_SECONDS = 2


def _run_name() -> str:
    study = Path(flow_run.parameters["study"])
    return f"{study.parent.name}/{study.name}"


@delphi_flow(run_name=_run_name)
def refresh(
    study: str,
    warehouse: str,
    model: str | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    allow_path: list[str] | None = None,
    encoding: str = "utf-8",
) -> State[None]:
    """Elicit what is stale in a study. `study` and `warehouse` are absolute paths."""
    if is_deployed():
        tidy_own_process()
        stop_with_serve()
    try:
        require_absolute(study=study, warehouse=warehouse)
        loaded = load_study(
            study,
            model=model,
            allow_path=allow_path or (),
            encoding=encoding,
            kept=JournalTexts(warehouse),
        )
        if abs(time.time() - loaded.saved_at) < _SETTLING_SECONDS:
            # Half a file can be valid, so one that is this fresh is read again.
            time.sleep(_SETTLING_SECONDS)
            again = load_study(
                study,
                model=model,
                allow_path=allow_path or (),
                encoding=encoding,
                kept=JournalTexts(warehouse),
            )
            if again != loaded:
                return Completed(name="Skipped", message="The study's files are being saved.")
        alert = partial(_alert, loaded)
        options = RunOptions(Path(warehouse), concurrency, budget, scheduled=True, on_change=alert)
        with quiet_tasks():
            result = elicit_studies([loaded], options)[0]
    except StudyLocked as overlap:
        return Completed(name="Skipped", message=f"Skipped, as {overlap}.")
    except DelphiError as error:
        if not (isinstance(error, RunStopped) and error.result):
            return Failed(message=str(error))
        result = error.result
    return _announce(loaded, result, Path(warehouse))


def _announce(study: Study, result: RunResult, warehouse: Path) -> State[None]:
    changed = [quantity for quantity in result.quantities if quantity.changed]
    failed = [quantity for quantity in result.quantities if quantity.status == "failed"]
    problems = (
        [f"{len(failed):,} failed. {failed[0].quantity}: {failed[0].reason}"] if failed else []
    )
    summary = (
        f"{count(len(changed), 'estimate')} changed, with {count(result.calls, 'call')}; "
        f"cost {dollars(result.cost_usd)}."
    )
    if changed or result.removed or result.calls:
        # A long table is cut, so what matters most comes first.
        rows = [_row(quantity) for quantity in (*failed, *sorted(changed, key=_move, reverse=True))]
        rows += [
            _row(
                QuantityResult(
                    quantity=name, status="reused", unit="", reason="removed from the study"
                )
            )
            for name in result.removed
        ]
        publish_table("changes", study.name, rows, summary)
        if not check_warehouse(warehouse, study.name).success:
            problems.append("The data-quality check failed; its artifact names the rows.")
    elif not problems:
        return Completed(name="Unchanged", message=" ".join(["Nothing changed.", *result.warnings]))
    message = " ".join([summary, *problems, *result.warnings])
    return Failed(message=message) if problems else Completed(message=message)


def _move(quantity: QuantityResult) -> float:
    old, new = quantity.previous_estimate, quantity.estimate
    return 0 if old is None or new is None else move_factor(old, new)


def _row(quantity: QuantityResult) -> dict[str, str]:
    return {
        "quantity": quantity.quantity,
        "old": number(quantity.previous_estimate),
        "new": "failed" if quantity.status == "failed" else number(quantity.estimate),
        "p05 to p95": interval(quantity.p05, quantity.p95),
        "unit": quantity.unit,
        "why": quantity.reason,
        "notes": " ".join(quantity.warnings),
    }


def _alert(study: Study, quantity: QuantityResult) -> None:
    old, new = quantity.previous_estimate, quantity.estimate
    if old is None or new is None or not study.alert_ratio:
        return
    if moved_by_factor(old, new, study.alert_ratio):
        emit_event(
            MOVED_EVENT,
            resource={
                "prefect.resource.id": f"delphi.quantity.{study.name}.{quantity.quantity}",
                "prefect.resource.name": quantity.quantity,
                "delphi.study": study.name,
            },
            payload={
                "study": study.name,
                "quantity": quantity.quantity,
                "old": old,
                "new": new,
                "unit": quantity.unit,
                "reason": quantity.reason,
            },
        )
