"""Reads the tables that are pooled without a study: judgements, realizations and weights."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, Table, read_table
from delphi_core.formatting import PROBABILITY
from delphi_core.stats.support import Scale, Support
from delphi_core.study.people import filled, loose_spelling, quantity_of, value_of
from delphi_core.study.schema import MAX_QUANTITIES
from delphi_core.study.values import Quantity

T = TypeVar("T")

# `uni` is what the classical model's own programs call a linear scale.
_SCALES: dict[str, Scale] = {"linear": "linear", "uni": "linear", "log": "log"}


def quantities_in(table: Table) -> dict[str, Quantity]:
    """The quantities of a judgements table, from its `unit`, `scale`, `min` and `max` columns.

    It is enough to fill these on one of a quantity's rows.
    """
    rows = defaultdict(list)
    first_rows: dict[str, Row] = {}
    for row in table.rows:
        name = filled(row, "quantity")
        first = first_rows.setdefault(loose_spelling(name), row)
        # With no study to check the names against, a slip would split one panel into two.
        if name != first.text("quantity"):
            raise row.error(
                "quantity",
                f"{quoted(name)} is nearly {quoted(first.text('quantity'))} of row "
                f"{first.position}. Spell them alike, or give them distinct names",
            )
        rows[name].append(row)
    if len(rows) > MAX_QUANTITIES:
        raise BadInput(f"{table.path}: over the limit of {MAX_QUANTITIES:,} quantities.")
    return {name: _quantity(name, own_rows) for name, own_rows in rows.items()}


def read_realizations(
    path: Path, quantities: Mapping[str, Quantity], encoding: str = "utf-8"
) -> dict[str, float]:
    """Read `quantity, value`. A quantity with an empty value is not a seed."""
    table = read_table(path, required=("quantity", "value"), encoding=encoding)
    rows = defaultdict(list)
    for row in table.rows:
        rows[quantity_of(row, quantities).id].append(row)

    def realization(row: Row, column: str) -> float | None:
        return value_of(row, column, quantity_of(row, quantities))

    values = {name: _agreed(own_rows, "value", realization) for name, own_rows in rows.items()}
    known = {name: value for name, value in values.items() if value is not None}
    if not known:
        raise BadInput(f"{path}: the table holds no values.")
    return known


def read_expert_weights(
    path: Path, experts: Collection[str], encoding: str = "utf-8"
) -> dict[str, float]:
    """Read `expert, weight`. Every expert needs a row, so that none gets a weight by oversight."""
    table = read_table(path, required=("expert", "weight"), encoding=encoding)
    spellings = {loose_spelling(expert): expert for expert in experts}
    rows = defaultdict(list)
    for row in table.rows:
        name = filled(row, "expert")
        if loose_spelling(name) not in spellings:
            hint = suggestion(name, experts)
            raise row.error("expert", f"{quoted(name)} is not in the judgements table.{hint}")
        rows[spellings[loose_spelling(name)]].append(row)
    weights = {}
    for expert in experts:
        weight = _agreed(rows[expert], "weight", Row.number)
        if weight is None:
            raise BadInput(f"{path}: {quoted(expert)} has no weight. Give 0 to leave someone out.")
        if weight < 0:
            raise rows[expert][0].error("weight", "a weight cannot be negative")
        weights[expert] = weight
    return weights


def _agreed(rows: Sequence[Row], column: str, read: Callable[[Row, str], T | None]) -> T | None:
    """The one value that the rows give in this column, if any does."""
    stated = [(row, value) for row in rows if (value := read(row, column)) is not None]
    for row, value in stated[1:]:
        if value != stated[0][1]:
            first = stated[0][0]
            raise row.error(
                column,
                f"{quoted(row.text(column))} contradicts {quoted(first.text(column))} "
                f"in row {first.position}",
            )
    return stated[0][1] if stated else None


def _scale(row: Row, column: str) -> Scale | None:
    text = row.text(column)
    if text and text.casefold() not in _SCALES:
        raise row.error(column, f"a scale is linear or log, not {quoted(text)}")
    return _SCALES.get(text.casefold())


def _quantity(name: str, rows: Sequence[Row]) -> Quantity:
    # Rows whose units disagree are refused when their judgements are read.
    unit = next(filter(None, (row.text("unit") for row in rows)), PROBABILITY)
    probability = unit.casefold() == PROBABILITY
    scale = _agreed(rows, "scale", _scale) or ("logit" if probability else "linear")

    def bound(row: Row, column: str) -> float | None:
        return row.number(column, probability=probability)

    lower, upper = _agreed(rows, "min", bound), _agreed(rows, "max", bound)
    if lower is None:
        lower = 0.0 if probability or scale == "log" else -math.inf
    if upper is None:
        upper = 1.0 if probability else math.inf
    if lower >= upper:
        raise rows[0].error("max", f"{name} needs a max above its min of {lower:.15g}")
    if scale == "log" and lower < 0:
        raise rows[0].error("min", f"{name} has a log scale, so its min cannot be negative")
    return Quantity(name, "", PROBABILITY if probability else unit, Support(lower, upper, scale))
