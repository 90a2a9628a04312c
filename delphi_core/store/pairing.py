"""Tells whether a warehouse was loaded from this very journal, and what to do if it was not."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count as count_from
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.formatting import count
from delphi_core.store import warehouse as duck
from delphi_core.store.journal import Cells, Journal, journal_path, quoted

# Two copies of a journal that went separate ways differ in these columns.
_WITNESSES = ("journal_id", "run_id", "analysis_id", "sha256", "path")
# Compared whole, since earlier versions went on loading into a warehouse that had parted ways.
_SHORT_TABLES = ("runs", "analyses")
_REPLY = ("run_id", "elicitation_id", "round", "seat", "attempt")


class NotAPair(BadInput):
    pass


@dataclass(frozen=True)
class _Holdings:
    """What a warehouse file held, which is enough to tell its journal from any other."""

    stamp: Sequence[object]
    positions: Mapping[str, int]
    # By table: the names of its witnesses, and their cells in the last rows.
    witnesses: Mapping[str, tuple[list[str], dict[int, Cells]]]

    def has_parted_from(self, journal: Journal) -> bool:
        return any(
            rows.get(row[0], row) != row
            for table, (names, rows) in self.witnesses.items()
            for row in journal.cells(table, names, min(rows) - 1)
        )

    def is_ahead_of(self, journal: Journal) -> bool:
        written = journal.positions()
        return any(last > written[table] for table, last in self.positions.items())


# A command asks several times, and opening the file takes longer than the rest of a quick one.
_last_seen: dict[Path, _Holdings] = {}


def _stamp(path: Path) -> list[object]:
    stats = [file.stat() for file in (path, duck.log_path(path)) if file.exists()]
    return [(one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in stats]


def known_lag(path: Path, journal: Journal) -> bool | None:
    """`is_behind`, without opening the file. None unless it is unchanged since it was paired."""
    held = _last_seen.get(path.absolute())
    with suppress(FileNotFoundError):
        is_known = held is not None and held.stamp == _stamp(path)
        if held and is_known and not (held.is_ahead_of(journal) or held.has_parted_from(journal)):
            return held.positions != journal.positions()
    return None


def is_behind(db: duck.Connection, path: Path, journal: Journal) -> bool:
    """Whether a load would change the file. Refuses a newer one, and another journal's."""
    if (lags := known_lag(path, journal)) is not None:
        return lags
    stamp, is_old = _stamp(path), duck.is_old(db, path)
    loaded, written = duck.positions(db), journal.positions()
    shared = {table: min(last, written[table]) for table, last in loaded.items()}
    held = _Holdings(stamp, loaded, _witnesses(db, shared))
    lacks_rows = any(last < written[table] for table, last in loaded.items())
    if (has_parted := held.has_parted_from(journal)) or held.is_ahead_of(journal):
        raise NotAPair(_advice(db, path, journal, is_only_older=not (has_parted or lacks_rows)))
    if not is_old:
        _last_seen[path.absolute()] = held
    return is_old or loaded != written


def note_loaded(path: Path, journal: Journal, positions: Mapping[str, int]) -> None:
    """The file, now closed, was just loaded up to these rows of the journal."""
    witnesses = {}
    for table, names, after in _witnessed(journal.tables(), positions):
        rows = (row for row in journal.cells(table, names, after) if row[0] <= positions[table])
        witnesses[table] = names, {row[0]: row for row in rows}
    _last_seen[path.absolute()] = _Holdings(_stamp(path), positions, witnesses)


def _witnessed(
    tables: Mapping[str, list[str]], ends: Mapping[str, int]
) -> Iterator[tuple[str, list[str], int]]:
    """Each table that has witnesses, their names, and the row after which they are compared."""
    for table, columns in tables.items():
        if ends[table] and (names := [name for name in columns if name in _WITNESSES]):
            yield table, ["seq", *names], 0 if table in _SHORT_TABLES else ends[table] - 1


def _witnesses(
    db: duck.Connection, ends: Mapping[str, int]
) -> dict[str, tuple[list[str], dict[int, Cells]]]:
    found = {}
    for table, names, after in _witnessed(duck.tables(db), ends):
        query = f"SELECT {quoted(names)} FROM {table} WHERE seq > {after} AND seq <= {ends[table]}"
        if rows := db.execute(query).fetchall():
            found[table] = names, {row[0]: row for row in rows}
    return found


def _advice(db: duck.Connection, path: Path, journal: Journal, *, is_only_older: bool) -> str:
    loaded = set(db.execute(f"SELECT {quoted(_REPLY)} FROM replies").fetchall())
    written: set[Cells] = set(journal.cells("replies", _REPLY))
    problem = (
        f"{path} and {journal.path} are not a pair: the warehouse holds "
        f"{count(len(loaded - written), 'reply', 'replies')} that the journal lacks, and the "
        f"journal {len(written - loaded):,} that the warehouse lacks."
    )
    if is_only_older:
        return (
            f"{problem} The journal is an older copy. Close any program that has the warehouse "
            "open, and move the journal aside, with any -wal and -shm files: the next run "
            "restores it from the warehouse."
        )
    names = (path.with_stem(f"{path.stem}-{number}") for number in count_from(2))
    other = next(name for name in names if not (name.exists() or journal_path(name).exists()))
    return (
        f"{problem} Each has rows of its own, so keep both. Close any program that has the "
        f"warehouse open, and rename it to {other}: the next command rebuilds {path.name} from "
        f"the journal, and --warehouse {other} opens the other record."
    )
