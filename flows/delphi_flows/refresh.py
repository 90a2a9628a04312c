"""The scheduled flow: brings one study up to date, and tells what moved."""

import time
from datetime import timedelta
from functools import partial
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.events import emit_event
from prefect.exceptions import TerminationSignal
from prefect.runtime import deployment, flow_run
from prefect.states import Completed, Failed

from delphi_core.engine.options import RunOptions
from delphi_core.engine.outcomes import QuantityResult, RunResult, RunStopped
from delphi_core.errors import DelphiError
from delphi_core.estimates.moves import move_label
from delphi_core.formatting import count, dollars, interval, number
from delphi_core.providers.registry import DEFAULT_CONCURRENCY
from delphi_core.stats.summary import move_factor, moved_by_factor
from delphi_core.store.access import StudyLocked
from delphi_core.store.codec import now
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study
from delphi_core.study.values import Study
from delphi_flows.launch import elicit_studies
from delphi_flows.runtime.deployed import is_deployed, require_absolute
from delphi_flows.runtime.handover import delphi_flow
from delphi_flows.runtime.labels import IDLE, delete_old_idle_checks, label_run, study_tag
from delphi_flows.runtime.lifeline import stop_with_serve
from delphi_flows.runtime.logs import quiet_tasks, tidy_own_process
from delphi_flows.tally import RunTally, shown_status
from delphi_tasks.artifacts import publish_table
from delphi_tasks.quality import check_warehouse

MOVED_EVENT = "delphi.estimate.moved"
_SETTLING_SECONDS = 2
_IDLE_KEPT = timedelta(hours=1)


def _short_path(study: str) -> str:
    """Names a run until the study has been read."""
    return "/".join(Path(study).parts[-2:])


@delphi_flow(run_name=lambda: _short_path(flow_run.parameters["study"]))
def refresh(
    study: str,
    warehouse: str,
    model: str | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    allow_path: list[str] | None = None,
    encoding: str = "utf-8",
) -> State[None]:
    """Check one study, and ask its panel about whatever is new or stale.

    The run's name says what it found. `study` and `warehouse` are absolute paths.
    """
    if is_deployed():
        tidy_own_process()
        stop_with_serve()
        delete_old_idle_checks(
            get_client(sync_client=True), deployment.get_id(), now() - _IDLE_KEPT
        )
    load = partial(load_study, study, model=model, allow_path=allow_path or (), encoding=encoding)
    name, changes = _short_path(study), list[QuantityResult]()

    def on_change(quantity: QuantityResult) -> None:
        changes.append(quantity)
        _alert(loaded, quantity)

    try:
        require_absolute(study=study, warehouse=warehouse)
        loaded = load(kept=JournalTexts(warehouse))
        label_run(name := loaded.name, tags=[study_tag(name)])
        if abs(time.time() - loaded.saved_at) < _SETTLING_SECONDS:
            # Half a file can be valid, so one that is this fresh is read again.
            time.sleep(_SETTLING_SECONDS)
            if load(kept=JournalTexts(warehouse)) != loaded:
                return _skipped(name, "The study's files are being saved.")
        options = RunOptions(
            Path(warehouse), concurrency, budget, scheduled=True, on_change=on_change
        )
        with quiet_tasks():
            result = elicit_studies([loaded], options)[0]
    except StudyLocked as overlap:
        return _skipped(name, f"Skipped, as {overlap}.")
    except DelphiError as error:
        if not (isinstance(error, RunStopped) and error.result):
            label_run(name, "could not run", tags=["failed"])
            return Failed(message=str(error))
        result = error.result
    except (TerminationSignal, KeyboardInterrupt):
        _announce_cancelled(name, changes)
        raise
    return _announce(result, Path(warehouse))


def _skipped(study: str, message: str) -> State[None]:
    label_run(study, "skipped", tags=[IDLE])
    return Completed(name="Skipped", message=message)


def _announce_cancelled(study: str, changes: list[QuantityResult]) -> None:
    tags = ["unfinished", "changed"] if changes else ["unfinished"]
    label_run(study, f"stopped after {count(len(changes), 'change')}", tags=tags)
    rows = [_row(quantity) for quantity in sorted(changes, key=_move, reverse=True)]
    summary = f"{count(len(changes), 'estimate')} changed before the check was stopped."
    publish_table("changes", study, rows, summary)


def _announce(result: RunResult, warehouse: Path) -> State[None]:
    tally, study = RunTally([result]), result.study
    if not (tally.changed or tally.removed or result.calls):
        is_idle = len(tally.failed) == len(tally.earlier)
        label_run(study, tally.title, tags=[*tally.tags, IDLE] if is_idle else tally.tags)
        state = tally.final_state("Nothing changed.", notes=result.warnings)
        is_quiet = not (tally.failed or tally.waiting)
        return Completed(name="Unchanged", message=state.message) if is_quiet else state
    label_run(study, tally.title, tags=tally.tags)
    summary = (
        f"{count(len(tally.changed), 'estimate')} changed, with {count(result.calls, 'call')}; "
        f"cost {dollars(result.cost_usd)}."
    )
    removed = (
        QuantityResult(quantity=name, status="reused", unit="", reason="removed from the study")
        for name in tally.removed
    )
    # A long table is cut, so what matters most comes first.
    moved = sorted(tally.changed, key=_move, reverse=True)
    rows = [_row(quantity) for quantity in (*tally.failed, *moved, *tally.waiting, *removed)]
    publish_table("changes", study, rows, summary)
    if check_warehouse(warehouse, study).success:
        return tally.final_state(summary, notes=result.warnings)
    label_run(study, tally.title, "data-quality check failed", tags=["failed"])
    fault = "The data-quality check failed; its artifact names the rows."
    return tally.final_state(summary, [fault], result.warnings)


def _move(quantity: QuantityResult) -> float:
    old, new = quantity.previous_estimate, quantity.estimate
    return 0 if old is None or new is None else move_factor(old, new)


def _row(quantity: QuantityResult) -> dict[str, str]:
    return {
        "quantity": quantity.quantity,
        "old": number(quantity.previous_estimate),
        "new": shown_status(quantity)
        if quantity.status in ("failed", "waiting")
        else number(quantity.estimate),
        "p05 to p95": interval(quantity.p05, quantity.p95),
        "unit": quantity.unit,
        "move": move_label(quantity.beyond_noise),
        "why": quantity.reason,
        "notes": " ".join(quantity.warnings),
    }


def _alert(study: Study, quantity: QuantityResult) -> None:
    old, new = quantity.previous_estimate, quantity.estimate
    if old is None or new is None or not study.alert_ratio:
        return
    if moved_by_factor(old, new, study.alert_ratio) and quantity.beyond_noise is not False:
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
                "beyond_noise": quantity.beyond_noise,
            },
        )
