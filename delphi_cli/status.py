"""`delphi status`."""

from collections.abc import Sequence

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, say, warn
from delphi_core.engine.outcomes import QuantityStatus
from delphi_core.formatting import abridged, count
from delphi_core.grouping import grouped

_MOST_NAMED = 10


def status(
    study: options.StudyFile,
    model: options.ModelOption = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Say what is stale and why, what is approved, and who owes an answer. Calls nothing."""
    found = delphi.status(**options.passed_on(locals()))
    if as_json:
        print_json(found)
    else:
        _print_status(found.quantities)
    warn(found.warnings)


def _print_status(quantities: Sequence[QuantityStatus]) -> None:
    signed = [q for q in quantities if q.approval]
    print_table(
        ["quantity", "state", "approval", "reason"],
        (
            [q.quantity, "stale" if q.stale else "current", _approval(q), q.reason or ""]
            for q in quantities
        ),
        omit=() if signed else ["approval"],
    )
    stale = sum(quantity.stale for quantity in quantities)
    say(f"\n{stale:,} of {count(len(quantities), 'quantity', 'quantities')} stale.")
    if signed:
        lapsed = sum(not q.approved_by for q in signed)
        say(
            f"{len(signed) - lapsed:,} approved, {lapsed:,} changed since approval, "
            f"{len(quantities) - len(signed):,} never approved."
        )
    owed = grouped(
        ((who, q.waiting_round), q.quantity) for q in quantities for who in q.waiting_for
    )
    for (person, round), names in sorted(owed.items()):
        say(f"{person} owes round {round} of {', '.join(abridged(names, _MOST_NAMED))}.")


def _approval(quantity: QuantityStatus) -> str:
    if not (last := quantity.approval):
        return ""
    signed = f"{last['by']}, {last['at']:%Y-%m-%d}"
    return signed if last["holds"] else f"lapsed (was {signed})"
