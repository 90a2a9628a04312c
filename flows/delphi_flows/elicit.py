"""The elicitation flow."""

from pathlib import Path

from prefect.client.schemas.objects import State
from prefect.exceptions import TerminationSignal
from prefect.runtime import flow_run

from delphi_core.engine.loop import Venue, run_panels
from delphi_core.engine.options import RunOptions
from delphi_core.engine.outcomes import QuantityResult, RunResult
from delphi_core.engine.run import Run, open_run
from delphi_core.errors import BadInput
from delphi_core.estimates.moves import move_label
from delphi_core.formatting import count, dollars, interval, number
from delphi_core.store.access import open_journal
from delphi_core.store.catalogue import BindingRecord
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study
from delphi_core.study.values import Study
from delphi_flows.runtime.deployed import is_deployed, require_absolute
from delphi_flows.runtime.handover import Handover, delphi_flow
from delphi_flows.runtime.labels import label_run, study_tag
from delphi_flows.runtime.task_runs import PrefectTracker
from delphi_flows.tally import RunTally, shown_status
from delphi_tasks.artifacts import publish_table
from delphi_tasks.progress import progress_shown


@delphi_flow(run_name="{study}")
def elicit(
    study: str,
    models: list[str],
    warehouse: str,
    handover: Handover[Run, list[RunResult]] | None = None,
) -> State[None]:
    """Ask the panel about each quantity that is new or stale.

    `study` is a file, or a name that the warehouse knows. `models` are the study's own, which an
    empty list also means, or one model for every seat.
    """
    if handover:
        return _elicit(handover)
    if is_deployed():
        require_absolute(warehouse=warehouse)
    with open_run([_study(study, models, Path(warehouse))], RunOptions(Path(warehouse))) as run:
        return _elicit(Handover(run))


def _elicit(handover: Handover[Run, list[RunResult]]) -> State[None]:
    run = handover.given
    run.flow_run_id = flow_run.get_id()
    label_run(run.name, tags=[study_tag(study.name) for study in run.studies])
    with progress_shown(run.name, lambda: _progress(run)) as panels_ended:
        try:
            run_panels(run, PrefectTracker(), _venue_type(run))
        except KeyboardInterrupt as interruption:
            handover.interruption, run.stopped = interruption, "interrupted"
        except TerminationSignal:
            # SIGTERM, or Cancel in the UI. Prefect sets the state; what is done still gets shown.
            run.stopped = "interrupted"
            _publish(run, run.finish())
            raise
        panels_ended.set()
        handover.outcome = run.finish()
        return _publish(run, handover.outcome).final_state(_summary(run))


def _progress(run: Run) -> tuple[float, str]:
    """The bar counts calls, which move steadily where quantities end in waves."""
    is_over = not any(standing.needs_calls for standing in run.standings())
    percent = 100 if is_over else min(100 * run.calls_done // max(run.calls_planned, 1), 99)
    return percent, f"{_done(run)}; cost {dollars(run.cost_usd)} so far."


def _done(run: Run) -> str:
    standings = run.standings()
    done = sum(bool(each.result and not each.problem) for each in standings)
    return f"{done:,} of {count(len(standings), 'quantity', 'quantities')} done"


def _summary(run: Run) -> str:
    return f"{_done(run)}, with {count(run.calls_done, 'call')}; cost {dollars(run.cost_usd)}."


def _publish(run: Run, results: list[RunResult]) -> RunTally:
    tally = RunTally(results)
    if run.studies[0].experiment:
        # Its answers change no estimate of the study.
        label_run(run.name, "experiment", _done(run), tags=set(tally.tags) - {"changed"})
    else:
        label_run(run.name, tally.title, tags=tally.tags)
    found = [
        (quantity, study.experiment)
        for study, result in zip(run.studies, results, strict=True)
        for quantity in result.quantities
    ]
    # A long table is cut, so what this run did comes first.
    found.sort(
        key=lambda pair: (pair[0].failure not in ("lasting", "passing"), not pair[0].changed)
    )
    stopped = " The run stopped early." if run.stopped else ""
    publish_table("estimates", run.name, [_row(*pair) for pair in found], _summary(run) + stopped)
    return tally


def _venue_type(run: Run) -> type[Venue]:
    if not run.options.dask:
        return Venue
    from delphi_flows.dask.dispatch import DaskVenue

    return DaskVenue


def _study(file_or_name: str, models: list[str], warehouse: Path) -> Study:
    with open_journal(warehouse, create=False) as journal:
        binding = journal.last(BindingRecord, study=file_or_name)
    path = binding.path if binding else file_or_name
    study = load_study(path, kept=JournalTexts(warehouse))
    # The study's own names leave it as it is, with its efforts.
    if not models or set(models) == set(study.model_names):
        return study
    if len(models) > 1:
        raise BadInput(f"models: give one model for every seat, or those that {path} names.")
    return load_study(path, model=models[0], kept=JournalTexts(warehouse))


def _row(quantity: QuantityResult, experiment: str) -> dict[str, str]:
    problem = quantity.reason if quantity.status in ("failed", "waiting") else ""
    return ({"experiment": experiment} if experiment else {}) | {
        "quantity": quantity.quantity,
        "status": shown_status(quantity),
        "estimate": number(quantity.estimate),
        "unit": quantity.unit,
        "uncertainty (p05 to p95)": interval(quantity.p05, quantity.p95),
        "disagreement (95% CI)": interval(quantity.ci_low, quantity.ci_high),
        "move": move_label(quantity.beyond_noise),
        "experts": str(quantity.n_experts) + (f" ({quantity.panel})" if quantity.panel else ""),
        "notes": " ".join([problem, *quantity.warnings]).strip(),
    }
