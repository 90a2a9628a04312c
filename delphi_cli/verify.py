"""`delphi verify`."""

from typer import Exit

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, say, tell, warn
from delphi_core.formatting import count

_MOST_DIFFERENCES = 50


def verify(
    study: options.StoredStudy,
    warehouse: options.StudyWarehouse = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Recompute every stored result from the raw replies."""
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
    warn(found.warnings)
    if not found.ok:
        tell(f"failed: {count(len(found.differences), 'difference')}.", "red")
        raise Exit(1)
