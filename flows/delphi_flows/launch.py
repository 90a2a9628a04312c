"""The way into the engine for every flow and command. Imports Prefect only if a call is due."""

from collections.abc import Sequence
from importlib.util import find_spec

from delphi_core.background import in_background
from delphi_core.engine.options import RunOptions
from delphi_core.engine.outcomes import RunResult, RunStopped
from delphi_core.engine.run import Run, open_run
from delphi_core.engine.warm_up import create_warehouse, import_adapters
from delphi_core.errors import BadInput
from delphi_core.study.values import Study


def elicit_studies(studies: Sequence[Study], options: RunOptions) -> list[RunResult]:
    """Bring each study up to date, all in one flow run, and return their results in order.

    Raises `RunStopped` if no further call could succeed, once what was finished is stored.
    """
    panels = (panel for study in studies for panel in study.panels_in_use.values())
    if options.dask and any(panel.memory == "sequential" for panel in panels):
        raise BadInput(
            "--dask: sequential memory asks one quantity at a time, so it cannot be sharded."
        )
    if options.dask and not find_spec("prefect_dask"):
        raise BadInput("--dask: install scalable-delphi with its dask extra.")
    with open_run(studies, options) as run:
        if run.calls_planned and not options.offline:
            results = _in_a_flow(run)
        else:
            run.stopped = "--offline makes no call" if run.start() else None
            results = run.finish()
    if run.is_fatal:
        raise RunStopped(f"{run.stopped}.", results[0])
    return results


def _in_a_flow(run: Run) -> list[RunResult]:
    # The other core is idle while Prefect is imported, and busy with its server afterwards.
    with in_background(lambda _: create_warehouse(run.options.warehouse)):
        from delphi_flows.elicit import elicit
        from delphi_flows.runtime.handover import Handover, run_flow

    # Not sooner, since two threads can lock each other out of a package that both import.
    with in_background(lambda _: import_adapters(run.call_settings.models)):
        results: list[RunResult] = run_flow(
            elicit,
            Handover(run),
            run.tell,
            study=run.name,
            models=list(run.call_settings.endpoints),
            warehouse=str(run.options.warehouse.absolute()),
        )
    return results
