"""Users' own SQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from delphi_core.errors import BadInput
from delphi_core.store.access import read_warehouse


@contextmanager
def user_query(warehouse: Path, query: str) -> Iterator[tuple[duckdb.DuckDBPyRelation, list[str]]]:
    """Yield the rows of a read-only query, with any warnings. Repeated column names get numbers."""
    with read_warehouse(warehouse, file_only=True) as reading:
        try:
            rows = reading.db.sql(query)
            if rows is None:
                raise BadInput("query: it returns no rows. The warehouse is read-only here.")
            yield rows.select("*"), reading.warnings
        except duckdb.Error as error:
            raise BadInput(f"query: {error}") from None
