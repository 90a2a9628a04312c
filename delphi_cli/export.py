"""`delphi export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, say, warn
from delphi_core.formatting import count


def export(
    study: options.StoredStudy,
    output: options.OutputFile = None,
    format: Annotated[
        str | None, Option(help="csv, parquet or xlsx. By default, the file's suffix.")
    ] = None,
    view: Annotated[
        str | None,
        Option(help="latest_estimates (default), estimates, judgements, calls or another view."),
    ] = None,
    questionnaire: Annotated[
        bool, Option("--questionnaire", help="Write the table that awaited people fill in.")
    ] = False,
    forms: Annotated[
        Path | None, Option(metavar="DIR", help="Write a workbook for each awaited person.")
    ] = None,
    panel: Annotated[
        str | None, Option(metavar="NAME", help="Write this panel's questionnaire or forms.")
    ] = None,
    register: Annotated[
        bool, Option("--register", help="Write the for_each table, with each row's results.")
    ] = False,
    model: options.ModelOption = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Write a study's results as a table, or the forms that people fill in."""
    written = delphi.export(**options.passed_on(locals()))
    if as_json:
        print_json(written)
    elif forms:
        for file in written.files:
            say(f"Wrote {file}.")
        say("Send each person their own. Put returned ones in the humans folder, and run again.")
    elif questionnaire:
        say(f"Wrote {written.path}, with {count(written.rows, 'row')} to fill in.")
        say("Then name it as panel.humans, or add its rows to that table, and run again.")
    else:
        say(f"Wrote {count(written.rows, 'row')} of {written.view} to {written.path}.")
    warn(written.warnings)
