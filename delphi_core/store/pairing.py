"""Tells whether a warehouse was loaded from this very journal, and what to do if it was not."""

from collections.abc import Iterable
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


def is_behind(db: duck.Connection, path: Path, journal: Journal) -> bool:
    """Whether a load would change the file. Refuses a newer one, and another journal's."""
    is_old = duck.is_old(db, path)
    loaded, written = duck.positions(db), journal.positions()
    lacks_rows = any(last < written[table] for table, last in loaded.items())
    has_parted = any(
        _differs(db, journal, table, names, min(loaded[table], written[table]))
        for table, names in duck.tables(db).items()
    )
    if has_parted or any(last > written[table] for table, last in loaded.items()):
        raise NotAPair(_advice(db, path, journal, is_only_older=not (has_parted or lacks_rows)))
    return is_old or lacks_rows or loaded.keys() != written.keys()


def _differs(
    db: duck.Connection, journal: Journal, table: str, columns: Iterable[str], last: int
) -> bool:
    """Whether the last row that both files have was written by different runs."""
    names = ["seq", *(name for name in columns if name in _WITNESSES)]
    after = 0 if table in _SHORT_TABLES else last - 1
    query = f"SELECT {quoted(names)} FROM {table} WHERE seq > {after:d} AND seq <= {last:d}"
    loaded = {row[0]: row for row in db.execute(query).fetchall()}
    return any(loaded.get(row[0], row) != row for row in journal.cells(table, names, after))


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
