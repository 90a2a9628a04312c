"""`delphi verify`."""

from typing import Annotated

from typer import Exit, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, say, tell, warn
from delphi_core.formatting import count

_MOST_DIFFERENCES = 50


def verify(
    study: options.StoredStudy,
    seal: Annotated[
        str | None,
        Option(
            "--seal", metavar="SEAL", help="An earlier seal, up to which nothing may have changed."
        ),
    ] = None,
    warehouse: options.StudyWarehouse = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Recompute every stored result from the raw replies, and print a seal."""
    found = delphi.verify(**options.passed_on(locals()))
    if as_json:
        print_json(found)
    else:
        for one in found.differences[:_MOST_DIFFERENCES]:
            say(f"{one.subject}: {one.place}: {one.problem}")
        if len(found.differences) > _MOST_DIFFERENCES:
            say("… --json lists them all.")
        checked = ", ".join(f"{kind} {n:,}" for kind, n in found.checked.items())
        say(f"Checked {found.study}: {checked}.{' Nothing differs.' if found.ok else ''}")
        if found.ok and seal:
            say("The seal holds: all that was on record when it was made is unchanged.")
        if found.seal:
            say(f"Seal of the record so far: {found.seal}")
    warn(found.warnings)
    if not found.ok:
        tell(f"failed: {count(len(found.differences), 'difference')}.", "red")
        raise Exit(1)
