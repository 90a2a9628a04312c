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


_readers: Callable[[Any], dict[str, Callable[[Any], Any] | None]] = cache(
    lambda record_type: {one.name: _reader(one.type) for one in fields(record_type)}
)


def columns(record_type: type[Record]) -> list[str]:
    return list(_readers(record_type))


def column_list(record_type: type[Record]) -> str:
    return ", ".join(f'"{name}"' for name in columns(record_type))


def to_row(record: Record) -> list[Any]:
    return [to_cell(getattr(record, name)) for name in columns(type(record))]


def from_row(record_type: type[R], row: Sequence[Any]) -> R:
    """`row` holds the cells of `column_list`, from the journal or from the warehouse."""
    cells = zip(_readers(record_type).items(), row, strict=True)
    values: dict[str, Any] = {}
    for (name, read), cell in cells:
        try:
            values[name] = read(cell) if read and cell is not None else cell
        except ValueError:
            raise DelphiError(
                f"a row of {record_type.TABLE} is damaged: its {name} cannot be read."
            ) from None
    return record_type(**values)
