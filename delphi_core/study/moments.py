"""Days and times as users type them, for `--as-of` and `--since`."""

from contextlib import suppress
from datetime import UTC, date, datetime, time

from delphi_core.errors import BadInput
from delphi_core.files.cells import parse_date


def read_moment(option: str, written: str | date | None, time_of_day: time) -> datetime | None:
    when = written
    if isinstance(written, str):
        try:
            # `parse_date` would drop a time of day.
            has_time = ":" in written
            when = _time(written) if has_time else parse_date(written)
        except ValueError as error:
            raise BadInput(f"{option}: {error}.") from None
    if isinstance(when, datetime):
        return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    return datetime.combine(when, time_of_day, UTC) if isinstance(when, date) else None


def _time(written: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(written.strip().removesuffix(" UTC"))
    raise ValueError(f"{written!r} is not a time. Write it like 2027-01-31T14:30:00Z")
