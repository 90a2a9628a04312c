"""`delphi history`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, say, warn
from delphi_core.formatting import PROBABILITY, interval, moment, number

if TYPE_CHECKING:
    from delphi_core.audit.history import Change


def history(
    study: options.StoredStudy,
    quantity: Annotated[str | None, Argument(metavar="[QUANTITY]", help="Only this one.")] = None,
    diff: Annotated[bool, Option("--diff", help="Show how the evidence changed.")] = False,
    plot: Annotated[Path | None, Option(help="Draw it in this PNG, SVG or PDF file.")] = None,
    warehouse: options.StudyWarehouse = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Show each change of an estimate, and the evidence that changed."""
    found = delphi.history(**options.passed_on(locals()))
    if as_json:
        print_json(found)
    else:
        _print_changes(found.changes)
        if plot:
            say(f"\nWrote {plot}.")
    warn(found.warnings)


def _print_changes(changes: "tuple[Change, ...]") -> None:
    from delphi_core.estimates.moves import move_label

    is_telling = {
        "unit": any(change.unit != PROBABILITY for change in changes),
        "move": any(change.beyond_noise is not None for change in changes),
    }
    headers = ["quantity", "from", "was", "estimate", "uncertainty", "unit", "move", "status"]
    rows = (
        [
            c.quantity,
            moment(c.valid_from),
            number(c.previous_estimate),
            number(c.estimate),
            interval(c.p05, c.p95),
            c.unit,
            move_label(c.beyond_noise),
            f"{c.status} (override)" if c.source == "override" else c.status,
            c.reason + (f"; outdated as {c.outdated_because}" if c.outdated_because else ""),
        ]
        for c in changes
    )
    omitted = [column for column, tells in is_telling.items() if not tells]
    print_table([*headers, "reason"], rows, right=["was", "estimate"], omit=omitted)
    if any(change.beyond_noise is False for change in changes):
        say("\nwithin noise: asking the same panel again could have moved it as far", "dim")
    # Shared evidence changes many quantities at once, and is shown once.
    first_seen = {item: c.valid_from for c in reversed(changes) for item in c.evidence if item.diff}
    for item, when in sorted(first_seen.items(), key=lambda pair: pair[1]):
        say(f"\n{item.source}, {item.change} by {moment(when)}", "bold")
        for line in item.diff or ():
            say(f"  {line}", {"-": "red", "+": "green"}.get(line[0], "dim"))
