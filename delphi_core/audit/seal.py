"""A short hash of a study's record so far, which can still be checked once the record has grown.

Rows are only ever added, so the record at any time is the first so many rows of each table. A seal
says how many, and in which format, whose tables and columns are the ones that it covers for good.
People keep seals for years: nothing here may change what an existing one means.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from delphi_core.audit.archive import StudyArchive
from delphi_core.errors import BadInput
from delphi_core.formatting import count
from delphi_core.store import warehouse as duck
from delphi_core.store.codec import to_cell

# Crockford's base 32, which lacks the letters that are misread on paper.
_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_MISREAD = str.maketrans("oil‐‑–", "011---")
_HASH_DIGITS = 20
_SHAPE = re.compile(rf"[{_DIGITS}]{{1,200}}-[{_DIGITS}]{{{_HASH_DIGITS}}}")
_BY_THEN = "recorded_at <= $until::TIMESTAMPTZ"
# By the first of these columns that a table has, the rows that are a study's. Texts belong to no
# study: the rows name them by their hashes, which the audit checks.
_OWNED_BY = {
    "study": "{own}",
    "elicitation_id": """elicitation_id IN (SELECT elicitation_id FROM elicitations WHERE {own}
        UNION ALL SELECT reading_id FROM readings WHERE {own})""",
    "result_id": "result_id IN (SELECT result_id FROM results WHERE {own})",
    "analysis_id": "analysis_id IN (SELECT analysis_id FROM analyses WHERE {own})",
}
# What says how the study stood on a given day. Other rows may be copies that keep an earlier date.
_DATED_WHEN_WRITTEN = ("results", "marks", "approvals", "analyses")
_CLOCK_SLACK = timedelta(minutes=1)


@dataclass(frozen=True)
class _SealedTable:
    name: str
    columns: Sequence[str]
    owned_by: str

    @property
    def where(self) -> str:
        return self.owned_by.format(own="study = $study")

    @property
    def size_query(self) -> str:
        """Up to its last row of that time. Dates are not quite in order, as after a migration."""
        then = f"{self.owned_by.format(own=f'study = $study AND {_BY_THEN}')} AND {_BY_THEN}"
        last = f"SELECT max(seq) FROM {self.name} WHERE {then}"
        rows = f"{self.name} WHERE {self.where} AND seq <= ({last})"
        return f"SELECT '{self.name}', count(*) FROM {rows}"


def seal_of(record: StudyArchive) -> str:
    format = duck.format_of(record.db)
    return _seal(record, format, _sizes(record, format))


def typed_seal(written: str) -> str:
    """A seal as it was printed, from one that may have been copied by hand."""
    seal = "".join(written.lower().split()).translate(_MISREAD)
    if not _SHAPE.fullmatch(seal):
        raise BadInput(
            f"--seal: {written[:80]!r} is not a seal. Copy the whole of one from `delphi verify` "
            "or from a dossier: it has two parts, joined by a hyphen."
        )
    return seal


def seal_problems(record: StudyArchive, seal: str) -> Iterator[str]:
    """Nothing, if all that was sealed is unchanged."""
    format, *numbers = [*_unpacked(seal.partition("-")[0])] or [0]
    is_known = 1 < format <= duck.format_of(record.db)
    tables = _tables(format) if is_known else []
    if not tables or len(numbers) != len(tables):
        yield "it is mistyped, or a newer version of scalable-delphi made it"
        return
    sizes = dict(zip((table.name for table in tables), numbers, strict=True))
    present = _sizes(record, format)
    if lacking := [name for name, size in sizes.items() if present[name] < size]:
        for name in lacking:
            yield (
                f"it covers {count(sizes[name], 'row')} of {name}, and the record has only "
                f"{present[name]:,}. Rows were removed, or the seal is of a later or another record"
            )
    elif _seal(record, format, sizes) != seal:
        yield "the record up to it has changed, unless the seal is mistyped or of another record"
    else:
        yield from _backdated(record, tables, sizes)


def _tables(format: int) -> list[_SealedTable]:
    return [
        _SealedTable(name, columns, owned_by)
        for name, columns in sorted(duck.tables_of(format).items())
        if (owned_by := next((_OWNED_BY[key] for key in _OWNED_BY if key in columns), None))
    ]


def _sizes(record: StudyArchive, format: int) -> dict[str, int]:
    query = " UNION ALL ".join(table.size_query for table in _tables(format))
    values = {"study": record.name, "until": to_cell(record.as_of) or "infinity"}
    return dict(sorted(record.db.execute(query, values).fetchall()))


def _seal(record: StudyArchive, format: int, sizes: Mapping[str, int]) -> str:
    extent = _packed([format, *sizes.values()])
    hashed = hashlib.sha256(json.dumps([record.name, extent]).encode())
    for table in (table for table in _tables(format) if sizes[table.name]):
        rows = duck.cells(record.db, table.name, table.columns, table.where, {"study": record.name})
        for row in islice(rows, sizes[table.name]):
            hashed.update(json.dumps(row).encode())
    bits = f"{int.from_bytes(hashed.digest()):0256b}"
    return f"{extent}-{_spelt(bits)[:_HASH_DIGITS]}"


def _backdated(
    record: StudyArchive, tables: Sequence[_SealedTable], sizes: Mapping[str, int]
) -> Iterator[str]:
    """A later row with an earlier date would change what the record says of that date."""
    dates = {}
    for table in (table for table in tables if table.name in _DATED_WHEN_WRITTEN):
        query = f"SELECT epoch(recorded_at) FROM {table.name} WHERE {table.where} ORDER BY seq"
        rows = record.db.execute(query, {"study": record.name}).fetchall()
        dates[table.name] = [one for (one,) in rows]
    sealed_at = max((one for name in dates for one in dates[name][: sizes[name]]), default=0)
    earliest = sealed_at - _CLOCK_SLACK.total_seconds()
    for name in dates:
        if early := sum(one < earliest for one in dates[name][sizes[name] :]):
            yield f"{name} has {count(early, 'row')} added after it, but dated before it"


def _spelt(bits: str) -> str:
    groups = (bits[start : start + 5].ljust(5, "0") for start in range(0, len(bits), 5))
    return "".join(_DIGITS[int(group, 2)] for group in groups)


def _packed(numbers: Sequence[int]) -> str:
    """Elias's gamma code of each number plus one, in which an empty table takes a single bit."""
    return _spelt("".join(f"{n + 1:0{2 * (n + 1).bit_length() - 1}b}" for n in numbers))


def _unpacked(spelt: str) -> Iterator[int]:
    bits = "".join(f"{_DIGITS.index(digit):05b}" for digit in spelt)
    while (zeros := bits.find("1")) >= 0:
        yield int(bits[: 2 * zeros + 1], 2) - 1
        bits = bits[2 * zeros + 1 :]
