"""Reads the tables that are pooled without a study: judgements, realizations and weights."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, Table, one_value, read_table
from delphi_core.grouping import grouped
from delphi_core.study.people import loose_spelling, quantity_of, value_of
from delphi_core.study.schema import MAX_QUANTITIES
from delphi_core.study.units import unit_and_support
from delphi_core.study.values import Quantity


def quantities_in(table: Table) -> dict[str, Quantity]:
    """The quantities of a judgements table, each with the unit and bounds of its own rows."""
    rows = defaultdict(list)
    first_rows: dict[str, Row] = {}
    for row in table.rows:
        name = row.filled("quantity")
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
    return {name: Quantity(name, "", *unit_and_support(own)) for name, own in rows.items()}


def read_realizations(
    path: Path, quantities: Mapping[str, Quantity], encoding: str = "utf-8"
) -> dict[str, float]:
    """Read `quantity, value`. A quantity with an empty value is not a seed."""
    table = read_table(path, required=("quantity", "value"), encoding=encoding)
    rows = grouped((quantity_of(row, quantities).id, row) for row in table.rows)

    def realization(row: Row, column: str) -> float | None:
        return value_of(row, column, quantity_of(row, quantities))

    values = {name: one_value(own_rows, "value", realization) for name, own_rows in rows.items()}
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
        name = row.filled("expert")
        if loose_spelling(name) not in spellings:
            hint = suggestion(name, experts)
            raise row.error("expert", f"{quoted(name)} is not in the judgements table.{hint}")
        rows[spellings[loose_spelling(name)]].append(row)
    weights = {}
    for expert in experts:
        weight = one_value(rows[expert], "weight", Row.number)
        if weight is None:
            raise BadInput(f"{path}: {quoted(expert)} has no weight. Give 0 to leave someone out.")
        if weight < 0:
            raise rows[expert][0].error("weight", "a weight cannot be negative")
        weights[expert] = weight
    return weights
