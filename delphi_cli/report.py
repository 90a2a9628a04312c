"""`delphi report`."""

from typing import Annotated

from typer import Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, say, warn
from delphi_core.formatting import count, moment
from delphi_core.grouping import grouped


def report(
    study: options.StoredStudy,
    output: options.OutputFile = None,
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="Show the state at the end of this day, or time.")
    ] = None,
    summary: Annotated[bool, Option("--summary", help="One page for a board.")] = False,
    since: Annotated[
        str | None, Option(metavar="DATE", help="Show what changed from this day, or time.")
    ] = None,
    model: options.ModelOption = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Write the audit dossier: one HTML page that needs nothing else."""
    written = delphi.report(**options.passed_on(locals()))
    if as_json:
        print_json(written)
    else:
        quantities = count(written.quantities, "quantity", "quantities")
        say(f"Wrote {written.path}: {quantities}, as of {moment(written.as_of)}.")
    names_by_kind = grouped((one.kind, name) for one in written.notices for name in one.quantities)
    warn(notice.text for notice in written.notices if not notice.quantities)
    warn(
        f"{kind.lower()}: {count(len(set(names)), 'quantity', 'quantities')}, named in the page."
        for kind, names in names_by_kind.items()
    )
    warn(written.warnings)
