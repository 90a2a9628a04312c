"""Turns records into rows of plain values, and back."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import UTC, datetime
from functools import cache
from types import UnionType
from typing import Any, ClassVar, TypeVar, get_args, get_origin

from pydantic import TypeAdapter

from delphi_core.errors import DelphiError
from delphi_core.plain import json_ready


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, kw_only=True)
class Record:
    TABLE: ClassVar[str]
    recorded_at: datetime = field(default_factory=now)


R = TypeVar("R", bound=Record)


def to_cell(value: Any) -> Any:
    if isinstance(value, datetime):
        # One width and one zone, so that SQLite can compare times as text.
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    if isinstance(value, dict | list) or is_dataclass(value):
        return json.dumps(value, allow_nan=False, default=json_ready)
    return value


def _reader(annotation: Any) -> Callable[[Any], Any] | None:
    kind = get_args(annotation)[0] if get_origin(annotation) is UnionType else annotation
    if any(map(is_dataclass, (kind, *get_args(kind)))):
        return TypeAdapter(kind).validate_json
    readers: dict[Any, Callable[[Any], Any]] = {
        dict: json.loads,
        list: json.loads,
        bool: bool,
        datetime: lambda cell: datetime.fromisoformat(cell) if isinstance(cell, str) else cell,
    }
    return readers.get(get_origin(kind) or kind)


columns: Callable[[Any], tuple[str, ...]] = cache(
    lambda record_type: tuple(one.name for one in fields(record_type))
)
# Of the columns whose cells are not yet their values.
_readers: Callable[[Any], dict[str, Callable[[Any], Any]]] = cache(
    lambda record_type: {f.name: read for f in fields(record_type) if (read := _reader(f.type))}
)


def column_list(record_type: type[Record]) -> str:
    return ", ".join(f'"{name}"' for name in columns(record_type))


def to_row(record: Record) -> list[Any]:
    return [to_cell(getattr(record, name)) for name in columns(type(record))]


def from_row(record_type: type[R], row: Sequence[Any]) -> R:
    """`row` holds the cells of `column_list`, from the journal or from the warehouse."""
    # As in unpickling. A frozen dataclass's own constructor is slow.
    record = object.__new__(record_type)
    values = vars(record)
    values.update(zip(columns(record_type), row, strict=True))
    for name, read in _readers(record_type).items():
        try:
            if (cell := values[name]) is not None:
                values[name] = read(cell)
        except ValueError:
            raise DelphiError(
                f"a row of {record_type.TABLE} is damaged: its {name} cannot be read."
            ) from None
    return record
