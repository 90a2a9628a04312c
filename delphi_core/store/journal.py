"""The journal: an append-only SQLite file, and the source of truth."""

import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from delphi_core.errors import DelphiError
from delphi_core.hashing import text_hash
from delphi_core.store.catalogue import TextRecord
from delphi_core.store.codec import R, Record, column_list, columns, from_row, to_cell, to_row
from delphi_core.store.first_moves import judge_first_move
from delphi_core.store.migrate import pending_migrations

Cells = tuple[Any, ...]
_BUSY_SECONDS = 300
_CHECKPOINT_SECONDS = 0.25
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def journal_path(warehouse: Path) -> Path:
    return warehouse.with_name(f"{warehouse.name.removesuffix('.duckdb')}.journal.sqlite")


class JournalDamaged(DelphiError):
    def __str__(self) -> str:
        path, cause = self.args
        line = str(cause).partition("\n")[0][:200]
        return (
            f"{path}: the journal is damaged ({line}). Move it aside, with any -wal and -shm "
            "files, and keep it. The next run restores all that was loaded into the warehouse."
        )


class Journal:
    """With no path, a journal in memory; if `read_only`, a copy of the file in memory.

    One thread may use it at a time.
    """

    def __init__(
        self, path: Path | None = None, *, read_only: bool = False, format: int | None = None
    ) -> None:
        self.path = path
        self.is_file = path is not None and not read_only
        self._stored_texts: set[str] = set()
        self._tables: dict[str, list[str]] = {}
        self._writing = threading.RLock()
        self._next_checkpoint: threading.Timer | None = None
        with self._explaining():
            self._db = sqlite3.connect(
                str(path) if self.is_file else ":memory:",
                _BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            if path and read_only:
                _copy_untouched(path, self._db)
        self.migrate(format)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if timer := self._next_checkpoint:
            timer.cancel()
            self._checkpoint()
        with self._writing:
            self._db.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            # The low byte is the kind of error. One that Python raises, as for bad text, has none.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
                raise JournalDamaged(self.path, error) from None
            raise DelphiError(f"{self.path}: cannot use the journal ({error}).") from None

    def _rows(
        self, statement: str, values: Sequence[Any] | Mapping[str, Any] = ()
    ) -> Iterator[Cells]:
        with self._explaining():
            # Not `yield from`, which would close the cursor after the journal itself is closed.
            for row in self._db.execute(statement, values):  # noqa: UP028
                yield row

    def _value(self, statement: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> Any:
        ((value,),) = self._rows(statement, values)
        return value

    def migrate(self, format: int | None = None) -> None:
        """Bring the file up to a format, by default the newest."""
        version = self._value("PRAGMA user_version")
        scripts = pending_migrations("journal", self.path or Path(), version, format)
        with self._explaining():
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            self._db.create_function("judge_first_move", 2, judge_first_move)
            for number, script in scripts:
                self._db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
        self._tables = {}

    def require_sound(self) -> None:
        """Read every page: a damaged one could otherwise refuse a reply that is paid for."""
        if (found := self._value("PRAGMA quick_check(1)")) != "ok":
            raise JournalDamaged(self.path, found.splitlines()[-1])

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        """Write all or nothing; with `DEFERRED`, read one snapshot. Inner ones join it."""
        if self._db.in_transaction:
            yield
            return
        with self._writing, self._explaining():
            try:
                self._db.execute(f"BEGIN {mode}")
                with self._db:
                    yield
            except BaseException:
                self._stored_texts.clear()
                raise
            if self.is_file and mode != "DEFERRED" and not self._next_checkpoint:
                self._next_checkpoint = threading.Timer(_CHECKPOINT_SECONDS, self._checkpoint)
                self._next_checkpoint.start()

    def _checkpoint(self) -> None:
        """Copy the -wal file into the main one, which is all that many people back up."""
        # On failure the rows are still safe in the -wal file.
        with self._writing, suppress(sqlite3.Error):
            self._next_checkpoint = None
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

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
        for row in self._rows(statement, list(where.values())):
            try:
                record = from_row(kind, row)
            except (DelphiError, TypeError) as error:
                raise JournalDamaged(self.path, str(error).rstrip(".")) from None
            yield record

    def select(self, kind: type[R], **where: Any) -> list[R]:
        """The records whose columns have these values, oldest first."""
        return list(self._query(kind, where, "seq"))

    def newest_first(self, kind: type[R], **where: Any) -> Iterator[R]:
        return self._query(kind, where, "seq DESC")

    def last(self, kind: type[R], **where: Any) -> R | None:
        return next(self._query(kind, where, "seq DESC LIMIT 1"), None)

    def quantities(self, kind: type[R], *, study: str, experiment: str) -> list[str]:
        statement = f"SELECT DISTINCT quantity FROM {kind.TABLE} WHERE study = ? AND experiment = ?"
        return [value for (value,) in self._rows(statement, [study, experiment])]

    def charged_since(self, study: str, since: datetime) -> float:
        """What a study's calls count for against a budget, in USD."""
        statement = """
            SELECT total(charged_usd) FROM (
                SELECT elicitation_id, charged_usd FROM replies WHERE recorded_at >= :since
                UNION ALL
                SELECT elicitation_id, charged_usd FROM lost_calls WHERE recorded_at >= :since
            ) WHERE elicitation_id IN (
                SELECT elicitation_id FROM elicitations WHERE study = :study
                UNION ALL
                SELECT reading_id FROM readings WHERE study = :study
            )"""
        return float(self._value(statement, {"study": study, "since": to_cell(since)}))

    def paid_replies(self, kind: type[R], model: str, study: str, where: str, most: int) -> list[R]:
        """A model's latest replies that came with their usage: the study's, or else anyone's."""
        own = """elicitation_id IN (SELECT elicitation_id FROM elicitations WHERE study = :study
            UNION ALL SELECT reading_id FROM readings WHERE study = :study)"""
        for scope in (own, "true"):
            statement = f"""SELECT {column_list(kind)} FROM replies
                WHERE model = :model AND copied_from IS NULL AND input_tokens > 0
                AND {where} AND {scope} ORDER BY seq DESC LIMIT {most}"""
            if rows := list(self._rows(statement, {"model": model, "study": study})):
                return [from_row(kind, row) for row in rows]
        return []

    def text_size(self, sha256: str) -> int:
        """In bytes."""
        statement = "SELECT total(length(CAST(text AS BLOB))) FROM texts WHERE sha256 = ?"
        return int(self._value(statement, [sha256]))

    def tables(self) -> dict[str, list[str]]:
        """Each table's columns. The first is `seq`, which numbers its rows."""
        if not self._tables:
            names = list(self._rows("SELECT name FROM sqlite_master WHERE type = 'table'"))
            self._tables = {
                name: [column[1] for column in self._rows(f"PRAGMA table_info({name})")]
                for (name,) in names
                if not name.startswith("sqlite_")
            }
        return self._tables

    def positions(self) -> dict[str, int]:
        """The number of each table's last row."""
        lasts = (f"SELECT '{table}', coalesce(max(seq), 0) FROM {table}" for table in self.tables())
        return dict(self._rows(" UNION ALL ".join(lasts)))

    def cells(self, table: str, names: Sequence[str], after: int = 0) -> Iterator[Cells]:
        """These columns of the rows after a position, as they are stored."""
        statement = f"SELECT {quoted(names)} FROM {table} WHERE seq > ? ORDER BY seq"
        return self._rows(statement, [after])

    def insert_cells(self, table: str, names: Sequence[str], rows: Iterable[Cells]) -> None:
        marks = ", ".join("?" * len(names))
        with self.transaction():
            self._db.executemany(f"INSERT INTO {table} ({quoted(names)}) VALUES ({marks})", rows)


def _copy_untouched(path: Path, target: sqlite3.Connection) -> None:
    """Copy a journal, with any -wal file, and create nothing beside it."""
    with tempfile.TemporaryDirectory() as folder:
        # With both files there, a writer may be at work, and SQLite can read in step with it.
        if not all(Path(f"{path}{end}").exists() for end in ("-wal", "-shm")):
            for file in filter(Path.exists, (path, Path(f"{path}-wal"))):
                shutil.copyfile(file, Path(folder, file.name))
            path = Path(folder, path.name)
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as source:
            source.backup(target)
