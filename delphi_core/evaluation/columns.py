"""Columns that the two kinds of evaluation table share."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from difflib import get_close_matches

from delphi_core.errors import BadInput
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, Table, one_value
from delphi_core.formatting import PROBABILITY
from delphi_core.grouping import grouped
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from delphi_core.study.units import unit_and_support

SHARED_COLUMNS = ("unit", "scale", "min", "max", "published")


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


def rows_by_name(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    """Names that differ only in case or spacing are one, in its first spelling."""
    spellings: dict[str, str] = {}
    named = ((" ".join(row.filled(column).split()), row) for row in rows)
    return grouped((spellings.setdefault(name.casefold(), name), row) for name, row in named)


def one_text(rows: Iterable[Row], column: str) -> str:
    return one_value(rows, column, lambda row, _: " ".join(row.text(column).split()) or None) or ""


def published(table: Table) -> date | None:
    return one_value(table.rows, "published", Row.date)


def common_support(table: Table) -> tuple[str, Support]:
    """Bounds come only from their columns: taken from the values, they would give one away."""
    # One line describes the whole table, so the others may end before these columns.
    empty = dict.fromkeys(table.columns, "")
    unit, support = unit_and_support([replace(row, cells=empty | row.cells) for row in table.rows])
    for row in table.rows:
        if (own := row.text("unit")) and own.casefold().split() != unit.casefold().split():
            raise row.error("unit", f"{quoted(own)} differs from the table's unit, {quoted(unit)}")
    # Scores and prompts take a probability to run from 0 to 1.
    if unit == PROBABILITY and support != PROBABILITY_SUPPORT:
        raise BadInput(f"{table.path}: scale, min and max need a unit other than probability.")
    return " ".join(unit.split()), support
