"""`delphi status`."""

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, say, warn
from delphi_core.formatting import count


def status(
    study: options.StudyFile,
    model: options.ModelOption = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Say what is stale, and why. Calls nothing."""
    found = delphi.status(**options.passed_on(locals()))
    if as_json:
        print_json(found)
    else:
        rows = [
            [q.quantity, "stale" if q.stale else "current", q.reason or ""]
            for q in found.quantities
        ]
        print_table(["quantity", "state", "reason"], rows)
        stale = sum(quantity.stale for quantity in found.quantities)
        say(f"\n{stale:,} of {count(len(rows), 'quantity', 'quantities')} stale.")
    warn(found.warnings)
