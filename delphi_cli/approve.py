"""`delphi approve`."""

from typing import Annotated

from typer import Argument, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, say, warn
from delphi_core.formatting import count, interval, moment, number


def approve(
    study: options.StudyFile,
    by: Annotated[
        str, Option(metavar="NAME", help="Who approves. It is recorded, not authenticated.")
    ],
    quantities: Annotated[
        list[str] | None,
        Argument(metavar="[QUANTITY]...", help="Ids of quantities or families. Default: all."),
    ] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why they are accepted.")] = None,
    model: options.ModelOption = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Record who accepts the results in force. Calls nothing."""
    signed = delphi.approve(**options.passed_on(locals()))
    if as_json:
        print_json(signed)
    else:
        print_table(
            ["quantity", "estimate", "uncertainty", "unit"],
            (
                [q.quantity, number(q.estimate), interval(q.p05, q.p95), q.unit]
                for q in signed.quantities
            ),
            right=["estimate"],
        )
        results = count(len(signed.quantities), "result")
        say(f"\n{signed.approved_by} approved {results} at {moment(signed.approved_at)}.")
    warn(signed.warnings)
