"""The journal: an append-only SQLite file, and the source of truth."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from delphi_core.errors import DelphiError
from delphi_core.hashing import text_hash
from delphi_core.store.catalogue import TextRecord
from delphi_core.store.codec import R, Record, column_list, columns, from_row, to_cell, to_row
from delphi_core.store.migrate import pending_migrations

Cells = tuple[Any, ...]
_BUSY_SECONDS = 300


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def journal_path(warehouse: Path) -> Path:
    return warehouse.with_name(f"{warehouse.name.removesuffix('.duckdb')}.journal.sqlite")


class Journal:
    """With no path, a journal in memory. One thread may use it at a time."""

    def __init__(self, path: Path | None = None, *, format: int | None = None) -> None:
        self.path = path
        self._stored_texts: set[str] = set()
        try:
            self._db = sqlite3.connect(
                path or ":memory:", _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self.migrate(format)
        except sqlite3.DatabaseError as error:
            raise DelphiError(f"{path}: cannot open the journal ({error}).") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def migrate(self, format: int | None = None) -> None:
        """Bring the file up to a format, by default the newest."""
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        scripts = pending_migrations("journal", self.path or Path(), version, format)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        for number, script in scripts:
            self._db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        """Write all or nothing; with `DEFERRED`, read one snapshot. Inner ones join it."""
        if self._db.in_transaction:
            yield
            return
        try:
            self._db.execute(f"BEGIN {mode}")
            with self._db:
                yield
        except BaseException as error:
            self._stored_texts.clear()
            if isinstance(error, sqlite3.DatabaseError):
                raise DelphiError(f"{self.path}: cannot use the journal ({error}).") from None
            raise

    def append(self, *records: Record) -> None:
        with self.transaction():
            for record in records:
                kind = type(record)
                # Texts are stored under their hash, so a second copy is no fault.
                verb = "INSERT OR IGNORE" if kind is TextRecord else "INSERT"
                marks = ", ".join("?" * len(columns(kind)))
                statement = f"{verb} INTO {kind.TABLE} ({column_list(kind)}) VALUES ({marks})"
                self._db.execute(statement, to_row(record))

    def store_texts(self, texts: Iterable[str]) -> list[str]:
        """Store each text once, however many requests hold it, and return the hashes."""
        hashes = []
        for text in texts:
            hashes.append(sha256 := text_hash(text))
            if sha256 not in self._stored_texts:
                self.append(TextRecord(sha256=sha256, text=text))
                self._stored_texts.add(sha256)
        return hashes

    def _query(self, kind: type[R], where: dict[str, Any], order: str) -> Iterator[R]:
        conditions = " AND ".join(f'"{column}" = ?' for column in where) or "true"
        statement = (
            f"SELECT {column_list(kind)} FROM {kind.TABLE} WHERE {conditions} ORDER BY {order}"
        )
        return (from_row(kind, row) for row in self._db.execute(statement, list(where.values())))

    def select(self, kind: type[R], **where: Any) -> list[R]:
        """The records whose columns have these values, oldest first."""
        return list(self._query(kind, where, "seq"))

    def newest_first(self, kind: type[R], **where: Any) -> Iterator[R]:
        return self._query(kind, where, "seq DESC")

    def last(self, kind: type[R], **where: Any) -> R | None:
        return next(self._query(kind, where, "seq DESC LIMIT 1"), None)

    def quantities(self, kind: type[R], *, study: str, experiment: str) -> list[str]:
        statement = f"SELECT DISTINCT quantity FROM {kind.TABLE} WHERE study = ? AND experiment = ?"
        return [value for (value,) in self._db.execute(statement, [study, experiment])]

    def charged_since(self, study: str, since: datetime) -> float:
        """What a study's calls count for against a budget, in USD."""
        statement = """
            SELECT total(charged_usd) FROM (
                SELECT elicitation_id, charged_usd FROM replies WHERE recorded_at >= :since
                UNION ALL
                SELECT elicitation_id, charged_usd FROM lost_calls WHERE recorded_at >= :since
            ) JOIN elicitations USING (elicitation_id) WHERE study = :study"""
        found = self._db.execute(statement, {"study": study, "since": to_cell(since)})
        return float(found.fetchone()[0])

    def tables(self) -> dict[str, list[str]]:
        """Each table's columns. The first is `seq`, which numbers its rows."""
        names = self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: [column[1] for column in self._db.execute(f"PRAGMA table_info({name})")]
            for (name,) in names
            if not name.startswith("sqlite_")
        }

    def positions(self) -> dict[str, int]:
        """The number of each table's last row."""
        return {
            table: self._db.execute(f"SELECT max(seq) FROM {table}").fetchone()[0] or 0
            for table in self.tables()
        }

    def cells(self, table: str, names: Sequence[str], after: int = 0) -> Iterator[Cells]:
        """These columns of the rows after a position, as they are stored."""
        statement = f"SELECT {quoted(names)} FROM {table} WHERE seq > ? ORDER BY seq"
        return self._db.execute(statement, [after])

    def insert_cells(self, table: str, names: Sequence[str], rows: Iterable[Cells]) -> None:
        marks = ", ".join("?" * len(names))
        with self.transaction():
            self._db.executemany(f"INSERT INTO {table} ({quoted(names)}) VALUES ({marks})", rows)
