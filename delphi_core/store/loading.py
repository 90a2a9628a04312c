"""Copies rows from the journal into a warehouse, and back if the journal is lost."""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from delphi_core.errors import DelphiError
from delphi_core.store import warehouse as duck
from delphi_core.store.codec import now
from delphi_core.store.journal import Cells, Journal, JournalDamaged, quoted
from delphi_core.store.migrate import MIGRATIONS, pending_migrations
from delphi_core.store.pairing import is_behind, note_loaded
from delphi_core.store.warehouse import Connection

_BYTES_PER_INSERT = 8_000_000
# BI tools and R bundle an older DuckDB, which cannot open the newest storage.
_STORAGE = "v1.4.0"


def load_file(path: Path, journal: Journal, patience: float) -> None:
    """Bring the file up to the journal, in one transaction that is safe to repeat."""
    if not duck.has_content(path):
        set_aside(duck.log_path(path))
        with _replacing(path):
            pass
    with duck.connect(path, read_only=False, patience=patience) as db:
        loaded = _load(db, path, journal) if is_behind(db, path, journal) else None
        query = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL"
        is_portable = duck.value(db, query).startswith("v1.")
    if not is_portable:
        # Copied, not rebuilt, to keep the user's own tables and any damage that an audit would
        # find. If it is busy, or holds what older versions cannot, it stays as it is.
        with suppress(duckdb.Error, OSError), _replacing(path) as draft:
            draft.execute(f"ATTACH {_literal(str(path.absolute()))} AS old")
            draft.execute("CHECKPOINT old; COPY FROM DATABASE old TO draft")
    if loaded:
        note_loaded(path, journal, loaded)


@contextmanager
def _replacing(path: Path) -> Iterator[Connection]:
    """A new database, which takes the file's place once it is whole."""
    path = path.resolve()
    draft = Path(f"{path}.part")
    for leftover in (draft, duck.log_path(draft)):
        leftover.unlink(missing_ok=True)
    try:
        with duckdb.connect() as db:
            db.execute(f"ATTACH {_literal(str(draft))} AS draft (STORAGE_VERSION '{_STORAGE}')")
            yield db
            db.execute("CHECKPOINT draft")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def set_aside(log: Path) -> None:
    """A log whose database is gone must not be replayed into a new one, but may hold answers."""
    if log.exists() and log.stat().st_size:
        log.rename(f"{log}.{now():%Y%m%dT%H%M%S}.kept")


@contextmanager
def copy_in_memory(journal: Journal, *, with_comments: bool = False) -> Iterator[Connection]:
    """Only a user's own query can read the comments, which take longer than the rest."""
    with duckdb.connect() as db:
        db.execute(duck.SETTINGS)
        _load(db, Path(), journal, with_comments=with_comments)
        yield db


def _load(
    db: Connection, path: Path, journal: Journal, *, with_comments: bool = True
) -> dict[str, int]:
    """Return the number of each table's last row."""
    scripts = pending_migrations("warehouse", path, duck.format_of(db))
    db.begin()
    if scripts:
        migrate(db, scripts)
        if with_comments:
            _comment(db)
    loaded = duck.positions(db)
    with journal.transaction("DEFERRED"):
        written = journal.positions()
        for table, names in journal.tables().items():
            for batch in _batches(journal.cells(table, names, after=loaded[table])):
                try:
                    _insert(db, table, names, batch)
                except (duckdb.ConversionException, duckdb.InvalidInputException) as error:
                    raise JournalDamaged(journal.path, f"{table}: {error}") from None
    db.commit()
    return written


def migrate(db: Connection, scripts: Iterable[tuple[int, str]]) -> None:
    for number, script in scripts:
        db.execute(f"{script}; INSERT INTO schema_version VALUES ({number})")


def _batches(rows: Iterable[Cells]) -> Iterator[list[str]]:
    """Rows as JSON, in batches of a bounded size, since one row may hold megabytes of evidence."""
    batch: list[str] = []
    size = 0
    for row in rows:
        batch.append(json.dumps(row))
        if (size := size + len(batch[-1])) > _BYTES_PER_INSERT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


def _comment(db: Connection) -> None:
    """A column name means the same everywhere, unless the glossary has `table.column`."""
    import yaml

    glossary = yaml.load((MIGRATIONS / "glossary.yaml").read_bytes(), yaml.CBaseLoader)
    statements = []
    for kind in ("table", "view"):
        for name, meaning in glossary[f"{kind}s"].items():
            statements.append(f"COMMENT ON {kind} {name} IS {_literal(meaning)}")
            for column in db.sql(f"FROM {name}").columns:
                meaning = glossary["columns"].get(f"{name}.{column}") or glossary["columns"][column]
                statements.append(f'COMMENT ON COLUMN {name}."{column}" IS {_literal(meaning)}')
    db.execute(";".join(statements))


def _insert(db: Connection, table: str, names: Sequence[str], rows: Sequence[str]) -> None:
    """One JSON parameter carries the batch: binding row by row is hundreds of times slower."""
    selected = ", ".join(f"cells[{index + 1}]" for index in range(len(names)))
    db.execute(
        f"INSERT INTO {table} ({quoted(names)}) SELECT {selected} "
        """FROM unnest(from_json($rows, '[["VARCHAR"]]')) AS batch(cells)""",
        {"rows": f"[{','.join(rows)}]"},
    )


def require_every_row(db: Connection, path: Path) -> None:
    for table, last in duck.positions(db).items():
        if duck.value(db, f"SELECT count(DISTINCT seq) FROM {table}") != last:
            raise DelphiError(
                f"{path}: rows of {table} were deleted, so it cannot restore the journal."
            )


def restore_journal(db: Connection, path: Path, target: Path | None) -> Journal:
    """A new journal with the warehouse's rows, written in the warehouse's format and migrated."""
    duck.is_old(db, path)  # refuses a newer version's file
    journal = Journal(target, format=duck.format_of(db) or None)
    with journal.transaction():
        for table, names in duck.tables(db).items():
            try:
                journal.insert_cells(table, names, duck.cells(db, table, names))
            except sqlite3.IntegrityError as error:
                raise duck.damaged(path, error) from None
    journal.migrate()
    return journal
