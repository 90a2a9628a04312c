"""`delphi sql`."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from typer import Argument

from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, warn
from delphi_core.formatting import MISSING, moment, number


def _cell(value: object) -> str:
    if isinstance(value, float):
        return number(value, 6)
    if isinstance(value, datetime):
        return moment(value)
    return MISSING if value is None else str(value)


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="SQL, such as 'FROM latest_estimates'.")],
    warehouse: options.Warehouse = options.WAREHOUSE,
    as_json: options.AsJson = False,
) -> None:
    """Run a read-only query on the warehouse."""
    # Not through `scalable_delphi.sql`, whose data frame would double the time to start.
    from delphi_core.store.queries import user_query

    with user_query(warehouse, query) as (found, warnings):
        names, rows = found.columns, found.fetchall()
    if as_json:
        print_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        numeric = [
            name
            for index, name in enumerate(names)
            if any(isinstance(row[index], int | float | Decimal) for row in rows)
        ]
        print_table(names, ([_cell(value) for value in row] for row in rows), right=numeric)
    warn(warnings)
