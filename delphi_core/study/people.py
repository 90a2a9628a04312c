"""Reads people's judgements and overrides."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, Table
from delphi_core.study.faults import Faults
from delphi_core.study.folder import NamedFile
from delphi_core.study.units import number_in
from delphi_core.study.values import Override, PersonJudgement, Quantity

MEDIAN = 0.5
THREE_POINTS = {"low": 0.05, "estimate": MEDIAN, "high": 0.95}
_PERCENTILE_COLUMN = re.compile(r"p_?([0-9]+(?:[.,][0-9]+)?)")
_RANGE_LOOKALIKE = re.compile(
    r"(lo|low|lower|lowest|min|minimum|hi|high|higher|highest|upper|max|maximum|q[0-9]+)([_(].*)?"
)


class JudgementSet:
    """One judgement for each quantity, person and round, in the order of the rows.

    `allow_partial` keeps answers that lack the median or one side of it, for the classical model.
    """

    def __init__(self, quantities: Mapping[str, Quantity], *, allow_partial: bool = False) -> None:
        self._quantities, self._allow_partial = quantities, allow_partial
        self._spellings: dict[str, str] = {}
        self._found: dict[tuple[str, str, int], tuple[Row, PersonJudgement]] = {}

    def add(
        self, row: Row, columns: Mapping[str, float], *, stamp: str = "", set_aside: str = ""
    ) -> None:
        quantity = quantity_of(row, self._quantities)
        name = " ".join(row.filled("expert").split())
        expert = self._spellings.setdefault(loose_spelling(name), name)
        stated = _stated(row, columns, quantity)
        if not self._allow_partial:
            _check_whole(row, columns, stated)
        levels, values = tuple(columns[column] for column in stated), tuple(stated.values())
        key = (quantity.id, expert, _round(row))
        judgement = PersonJudgement(*key, levels, values, row.text("rationale"), stamp, set_aside)
        first = self._found.get(key)
        self._found[key] = _merge(*first, row, judgement) if first else (row, judgement)

    @property
    def judgements(self) -> list[PersonJudgement]:
        return [judgement for _, judgement in self._found.values()]


def read_judgements(file: NamedFile, quantities: Mapping[str, Quantity]) -> list[PersonJudgement]:
    """Read a study's `prior:` table. Units and bounds are the study's."""
    return judgements_in(file.table(("quantity", "expert")), quantities)


def judgements_in(
    table: Table, quantities: Mapping[str, Quantity], *, allow_partial: bool = False
) -> list[PersonJudgement]:
    columns, faults = percentile_columns(table), Faults()
    found = JudgementSet(quantities, allow_partial=allow_partial)
    for row in table.rows:
        with faults.noted():
            found.add(row, columns)
    faults.raise_any()
    return found.judgements


def read_overrides(file: NamedFile, quantities: Mapping[str, Quantity]) -> dict[str, Override]:
    """Read `quantity, low, estimate, high, by, reason, expires`. A lone estimate is a point."""
    required = ("quantity", "estimate", "by", "reason", "expires")
    table = file.table(required)
    columns = percentile_columns(table)
    if not columns.keys() <= THREE_POINTS.keys():
        raise BadInput(
            f"{file.path}: an override takes low, estimate and high, not percentile columns."
        )
    found: dict[str, tuple[Row, Override]] = {}
    faults = Faults()
    for row in table.rows:
        with faults.noted():
            quantity = quantity_of(row, quantities)
            stated = _stated(row, columns, quantity)
            _check_whole(row, columns, stated)
            if not stated:
                raise row.error("estimate", "an override needs an estimate")
            expires = row.date("expires")
            if expires is None:
                raise row.error("expires", "an override needs the date on which it ends")
            low, estimate, high = (
                stated.get(column, stated["estimate"]) for column in THREE_POINTS
            )
            override = Override(
                low, estimate, high, row.filled("by"), row.filled("reason"), expires
            )
            first_row, first = found.setdefault(quantity.id, (row, override))
            if first != override:
                raise row.error(
                    "quantity", f"row {first_row.position} overrides {quantity.id!r} differently"
                )
    faults.raise_any()
    return {quantity: override for quantity, (_, override) in found.items()}


def loose_spelling(name: str) -> str:
    """The same for spellings that differ only in case, spacing, letter width or a last stop."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def percentile_columns(table: Table) -> dict[str, float]:
    """The level of each column of numbers, in rising order."""
    levels = {name: level for name, level in THREE_POINTS.items() if name in table.columns}
    for name in table.columns:
        if match := _PERCENTILE_COLUMN.fullmatch(name):
            levels[name] = float(match[1].replace(",", ".") + "e-2")
            # p025 is the 2.5th percentile to some and the 25th to others.
            if not 0 < levels[name] < 1 or re.match("0[0-9]{2}", match[1]):
                raise BadInput(
                    f"{table.path}, column {name}: name a percentile between 0 and 100, "
                    "like p05, p2.5 or p97.5."
                )
    if not levels:
        raise BadInput(
            f"{table.path}: the table needs the columns low, estimate and high, or percentile "
            "columns such as p05, p50 and p95."
        )
    # Ignoring a misnamed range would turn every judgement into a point.
    for name in table.columns if len(levels) == 1 else ():
        if name not in levels and _RANGE_LOOKALIKE.fullmatch(name):
            raise BadInput(
                f"{table.path}, column {name}: name the ends of a range low and high, "
                "or by their percentiles, like p10 and p90."
            )
    return dict(sorted(levels.items(), key=lambda column: column[1]))


def quantity_of(row: Row, quantities: Mapping[str, Quantity]) -> Quantity:
    name = row.filled("quantity")
    if name not in quantities:
        hint = suggestion(name, quantities)
        advice = "If it has left the study, remove this row."
        raise row.error("quantity", f"there is no quantity {quoted(name)}.{hint} {advice}")
    quantity, unit = quantities[name], row.text("unit")
    if not has_unit(row, quantity):
        raise row.error("unit", f"{name} is in {quoted(quantity.unit)}, not in {quoted(unit)}")
    return quantity


def has_unit(row: Row, quantity: Quantity) -> bool:
    """A row that names no unit has its quantity's."""
    return row.text("unit").casefold().split() in ([], quantity.unit.casefold().split())


def value_of(row: Row, column: str, quantity: Quantity) -> float | None:
    value = number_in(row, column, quantity.unit)
    if value is not None and value not in quantity.support:
        raise row.error(
            column, f"{quantity.id} must be {quantity.support.describe()}, not {value:.15g}"
        )
    return value


def _round(row: Row) -> int:
    number = row.number("round")
    if number is not None and (number < 1 or not number.is_integer()):
        raise row.error("round", f"a round is a whole number from 1 on, not {number:.15g}")
    return int(number or 1)


def _stated(row: Row, columns: Mapping[str, float], quantity: Quantity) -> dict[str, float]:
    """The row's numbers by column, checked for bounds and order."""
    cells = {column: value_of(row, column, quantity) for column in columns}
    stated = {column: value for column, value in cells.items() if value is not None}
    for lower, upper in pairwise(stated):
        if columns[lower] == columns[upper]:
            raise row.error(upper, f"{lower} and {upper} are the same percentile. Fill only one")
        if stated[lower] > stated[upper]:
            raise row.error(
                upper, f"{stated[upper]:.15g} is below {lower}, which is {stated[lower]:.15g}"
            )
    return stated


def _check_whole(row: Row, columns: Mapping[str, float], stated: Mapping[str, float]) -> None:
    """An answer is a median alone, or a median with percentiles on both sides."""
    levels = [columns[column] for column in stated]
    if not levels or levels == [MEDIAN]:
        return
    if MEDIAN not in levels:
        median = next((name for name, level in columns.items() if level == MEDIAN), "p50")
        raise row.error(median, "the median is missing")
    if MEDIAN in (levels[0], levels[-1]):
        raise row.error(
            next(column for column in stated if columns[column] != MEDIAN),
            "the range has only this side. Give both sides, or the estimate alone",
        )


def _merge(
    first_row: Row, first: PersonJudgement, row: Row, repeat: PersonJudgement
) -> tuple[Row, PersonJudgement]:
    if not first.values and (repeat.values or repeat.set_aside):
        return row, repeat
    if not repeat.values:
        return first_row, first
    rationale = first.rationale or repeat.rationale
    merged = replace(first, rationale=rationale)
    if merged != replace(repeat, rationale=repeat.rationale or rationale):
        place = f"row {first_row.position}" if first_row.table is row.table else first_row.place
        raise row.error(
            "expert",
            f"{quoted(first.expert)} already answered {first.quantity} differently in {place}, "
            f"also for round {first.round}. Keep only the answer that counts",
        )
    return first_row, merged
