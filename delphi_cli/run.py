"""`delphi run`."""

from typing import Annotated

from typer import Exit, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.progress import progress_bar
from delphi_cli.run_output import print_run, report_problems, show_forecast
from delphi_cli.terminal import print_json


def run(
    study: options.StudyFile,
    quantities: Annotated[
        list[str] | None,
        Option("--quantity", metavar="ID", help="Only this quantity, or family. Repeatable."),
    ] = None,
    model: options.ModelOption = None,
    concurrency: options.Concurrency = options.CONCURRENCY,
    fresh: Annotated[bool, Option("--fresh", help="Ask again, even if nothing changed.")] = False,
    dry_run: options.DryRun = False,
    budget: options.BudgetOption = None,
    offline: Annotated[bool, Option("--offline", help="Replay the journal; call nothing.")] = False,
    adopt: Annotated[bool, Option("--adopt", help="Bind the study's name to this file.")] = False,
    dask: Annotated[
        str | None, Option(help="Send shards to Dask: local:N or a scheduler's address.")
    ] = None,
    reread: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Extract this file or folder again. Repeatable."),
    ] = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Elicit the quantities that are new or stale."""
    arguments = options.passed_on(locals())
    if dry_run:
        show_forecast(delphi.run(**arguments), as_json)
        return
    try:
        with progress_bar() as on_progress:
            result = delphi.run(**arguments, on_progress=on_progress)
    except delphi.RunStopped as stop:
        if as_json:
            print_json(stop.result)
        raise
    (print_json if as_json else print_run)(result)
    report_problems(result)
    if not result.ok:
        raise Exit(1)
