"""Results as plain values: JSON for the terminal and the journal, and data frames."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars


def json_ready(value: Any) -> Any:
    """Dataclasses, dates and paths as JSON holds them. NaN and infinity become null."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    return value.isoformat() if isinstance(value, date) else str(value)


def data_frame(items: Iterable[object], schema: Mapping[str, Any]) -> "polars.DataFrame":
    """A row for each item, of the attributes that `schema` names."""
    import polars

    rows = [[getattr(item, name) for name in schema] for item in items]
    return polars.DataFrame(rows, schema=schema, orient="row")
