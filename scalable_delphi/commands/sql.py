"""`delphi sql`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.store.queries import user_query

if TYPE_CHECKING:
    import polars


def sql(query: str, *, warehouse: str | Path = DEFAULT_WAREHOUSE) -> "polars.DataFrame":
    """Run a read-only query on the warehouse. Warns if the warehouse is behind its journal."""
    with user_query(Path(warehouse), query) as (rows, behind):
        for warning in behind:
            warnings.warn(warning, stacklevel=2)
        frame: polars.DataFrame = rows.pl()
        return frame
