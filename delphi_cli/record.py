"""`delphi history`, `export`, `report` and `verify`: the commands that read the record."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, say, tell, warn
from delphi_core.formatting import PROBABILITY, count, interval, moment, number

if TYPE_CHECKING:
    from delphi_core.audit.history import Change

StoredStudy = Annotated[
    str, Argument(metavar="STUDY", help="The study's file, or its name.", show_default=False)
]
Output = Annotated[Path | None, Option("--output", "-o", help="The file to write.")]
_MOST_DIFFERENCES = 50


def history(
    study: StoredStudy,
    quantity: Annotated[str | None, Argument(metavar="[QUANTITY]", help="Only this one.")] = None,
    diff: Annotated[bool, Option("--diff", help="Show how the evidence changed.")] = False,
    plot: Annotated[Path | None, Option(help="Draw it in this PNG, SVG or PDF file.")] = None,
    warehouse: options.Warehouse = options.WAREHOUSE,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Show each change of an estimate, and the evidence that changed."""
    found = delphi.history(
        study, quantity, diff=diff, plot=plot, warehouse=warehouse, encoding=encoding
    )
    if as_json:
        print_json(found)
    else:
        _print_changes(found.changes)
        if plot:
            say(f"\nWrote {plot}.")
    warn(found.warnings)


def _print_changes(changes: "tuple[Change, ...]") -> None:
    has_units = any(change.unit != PROBABILITY for change in changes)
    headers = ["quantity", "from", "was", "estimate", "uncertainty", *["unit"] * has_units]
    rows = (
        [
            c.quantity,
            moment(c.valid_from),
            number(c.previous_estimate),
            number(c.estimate),
            interval(c.p05, c.p95),
            *[c.unit] * has_units,
            c.status + " (override)" * (c.source == "override"),
            c.reason + (f"; outdated as {c.outdated_because}" if c.outdated_because else ""),
        ]
        for c in changes
    )
    print_table([*headers, "status", "reason"], rows, right=["was", "estimate"])
    # Shared evidence changes many quantities at once, and is shown once.
    first_seen = {item: c.valid_from for c in reversed(changes) for item in c.evidence if item.diff}
    for item, when in sorted(first_seen.items(), key=lambda pair: pair[1]):
        say(f"\n{item.id}, {item.change} by {moment(when)}", "bold")
        for line in item.diff or ():
            say(f"  {line}", {"-": "red", "+": "green"}.get(line[0], "dim"))


def export(
    study: StoredStudy,
    output: Output = None,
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
    model: options.Model = None,
    warehouse: options.Warehouse = options.WAREHOUSE,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Write a study's results, or its questionnaire, as a table."""
    written = delphi.export(
        study,
        output,
        view=view,
        format=format,
        questionnaire=questionnaire,
        warehouse=warehouse,
        model=model,
        allow_path=allow_path or (),
        encoding=encoding,
    )
    if as_json:
        print_json(written)
    elif questionnaire:
        say(f"Wrote {written.path}, with {count(written.rows, 'row')} to fill in.")
        say("Then name it as panel.humans, or add its rows to that table, and run again.")
    else:
        say(f"Wrote {count(written.rows, 'row')} of {written.view} to {written.path}.")
    warn(written.warnings)


def report(
    study: StoredStudy,
    output: Output = None,
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="Show the state at the end of this day, or time.")
    ] = None,
    summary: Annotated[bool, Option("--summary", help="One page on what changed.")] = False,
    since: Annotated[
        str | None, Option(metavar="DATE", help="The first day, or time, of the summary.")
    ] = None,
    model: options.Model = None,
    warehouse: options.Warehouse = options.WAREHOUSE,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Write the audit dossier: one HTML page that needs nothing else."""
    written = delphi.report(
        study,
        output,
        as_of=as_of,
        summary=summary,
        since=since,
        warehouse=warehouse,
        model=model,
        allow_path=allow_path or (),
        encoding=encoding,
    )
    if as_json:
        print_json(written)
    else:
        quantities = count(written.quantities, "quantity", "quantities")
        say(f"Wrote {written.path}: {quantities}, as of {moment(written.as_of)}.")
    names_by_kind: dict[str, set[str]] = {}
    for notice in written.notices:
        names_by_kind.setdefault(notice.kind, set()).update(notice.quantities)
    warn(notice.text for notice in written.notices if not notice.quantities)
    warn(
        f"{kind.lower()}: {count(len(names), 'quantity', 'quantities')}, named in the page."
        for kind, names in names_by_kind.items()
        if names
    )
    warn(written.warnings)


def verify(
    study: StoredStudy,
    warehouse: options.Warehouse = options.WAREHOUSE,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Recompute every stored result from the raw replies."""
    found = delphi.verify(study, warehouse=warehouse, encoding=encoding)
    if as_json:
        print_json(found)
    else:
        for one in found.differences[:_MOST_DIFFERENCES]:
            say(f"{one.subject}: {one.place}: {one.problem}")
        if len(found.differences) > _MOST_DIFFERENCES:
            say("… --json lists them all.")
        checked = ", ".join(f"{kind} {n:,}" for kind, n in found.checked.items())
        say(f"Checked {found.study}: {checked}.{' Nothing differs.' * found.ok}")
    warn(found.warnings)
    if not found.ok:
        tell(f"failed: {count(len(found.differences), 'difference')}.", "red")
        raise Exit(1)
