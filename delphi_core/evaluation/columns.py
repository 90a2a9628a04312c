"""Columns that the two kinds of evaluation table share."""

import math
from collections.abc import Callable, Collection, Iterable
from datetime import date
from difflib import get_close_matches
from functools import partial
from typing import TypeVar

from delphi_core.errors import BadInput
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, Table
from delphi_core.formatting import PROBABILITY
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support

SHARED_COLUMNS = ("unit", "scale", "min", "max", "published")
T = TypeVar("T")


def check_header(table: Table, known: Collection[str]) -> None:
    """Other columns are ignored, unless one looks like a misspelling of one that is absent."""
    if not table.rows:
        raise BadInput(f"{table.path}: the table has a header and no rows.")
    absent = [name for name in known if name not in table.columns]
    for column in table.columns:
        if column not in known and (meant := get_close_matches(column, absent, 1, cutoff=0.8)):
            raise BadInput(
                f"{table.path}: the column {quoted(column)} would be ignored. "
                f"Name it {meant[0]!r} if that is meant, or else something less like it."
            )


def filled(row: Row, column: str) -> str:
    text = " ".join(row.text(column).split())
    if not text:
        raise row.error(column, "the cell is empty")
    return text


def grouped(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    """Rows by name. Names that differ only in case or spacing are one, in its first spelling."""
    spellings: dict[str, str] = {}
    groups: dict[str, list[Row]] = {}
    for row in rows:
        name = filled(row, column)
        groups.setdefault(spellings.setdefault(name.casefold(), name), []).append(row)
    return groups


def one_value(rows: Iterable[Row], column: str, read: Callable[[Row, str], T | None]) -> T | None:
    """The value of a column that is filled in once for these rows, or the same each time."""
    stated = [(row, read(row, column)) for row in rows if row.text(column)]
    for row, value in stated:
        if value != stated[0][1]:
            first = stated[0][0]
            raise row.error(
                column,
                f"{quoted(row.text(column))} differs from {quoted(first.text(column))} in row "
                f"{first.position}, and there can be only one",
            )
    return stated[0][1] if stated else None


def one_text(rows: Iterable[Row], column: str) -> str:
    return one_value(rows, column, filled) or ""


def published(table: Table) -> date | None:
    return one_value(table.rows, "published", Row.date)


def unit_and_support(table: Table) -> tuple[str, Support]:
    """Bounds come only from their columns: taken from the values, they would give one away."""
    unit = one_value(table.rows, "unit", _folded) or PROBABILITY
    scale = one_value(table.rows, "scale", _folded)
    read = partial(Row.number, probability=unit == PROBABILITY)
    lower, upper = (one_value(table.rows, column, read) for column in ("min", "max"))
    if unit == PROBABILITY:
        if scale not in (None, "logit") or lower not in (None, 0) or upper not in (None, 1):
            raise BadInput(f"{table.path}: scale, min and max need a unit other than probability.")
        return PROBABILITY, PROBABILITY_SUPPORT
    if scale not in (None, "linear", "log"):
        raise BadInput(f"{table.path}, column scale: write linear or log, not {scale!r}.")
    least = 0.0 if scale == "log" else -math.inf
    support = Support(
        least if lower is None else lower,
        math.inf if upper is None else upper,
        "log" if scale == "log" else "linear",
    )
    if not least <= support.lower < support.upper:
        raise BadInput(f"{table.path}: min must be below max, and not negative on a log scale.")
    return next(filled(row, "unit") for row in table.rows if row.text("unit")), support


def _folded(row: Row, column: str) -> str:
    return filled(row, column).casefold()
