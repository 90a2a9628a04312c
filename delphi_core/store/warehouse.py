"""The warehouse: a DuckDB copy of the journal, with views for people to query."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import tenacity
from duckdb.sqltypes import TIMESTAMP_TZ

from delphi_core.errors import BadInput, DelphiError
from delphi_core.store.journal import Cells, Journal, journal_path, quoted
from delphi_core.store.migrate import pending_migrations

Connection = duckdb.DuckDBPyConnection
SETTINGS = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"
_PATIENCE = 3.0
_ROWS_PER_FETCH = 200
# A DuckDB file begins with three headers, and its rows come after them.
_HEADER_BYTES = 3 * 4096


class WarehouseBusy(DelphiError):
    pass


class WarehouseDamaged(BadInput):
    pass


def damaged(path: Path, cause: object) -> WarehouseDamaged:
    advice = (
        "If it is damaged, move it aside and keep it: it is then rebuilt from the journal."
        if journal_path(path).exists()
        else "It has no journal to be rebuilt from; if it is damaged, restore a backup."
    )
    line = str(cause).partition("\n")[0].rstrip(".")
    return WarehouseDamaged(f"{path}: cannot use it as a warehouse ({line}). {advice}")


def log_path(path: Path) -> Path:
    return Path(f"{path}.wal")


def has_content(path: Path) -> bool:
    """False also for what a kill leaves of a file that was being created, which holds no row."""
    return path.exists() and path.stat().st_size >= _HEADER_BYTES


def _open(path: Path, read_only: bool) -> Connection:
    try:
        return duckdb.connect(path, read_only=read_only)
    except duckdb.ConnectionException:
        # This process has the file open in the other mode, as a notebook may.
        if read_only:
            return _open(path, read_only=False)
        raise WarehouseBusy(f"{path} is busy: this program has it open.") from None
    except duckdb.IOException as error:
        # DuckDB gives a held lock no type of its own.
        if "set lock on file" in str(error) or "already open in" in str(error):
            raise WarehouseBusy(f"{path} is busy: another program has it open.") from None
        raise


@contextmanager
def connect(
    path: Path, *, read_only: bool = True, patience: float = _PATIENCE
) -> Iterator[Connection]:
    """Wait up to `patience` seconds for other processes to close the file."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(WarehouseBusy),
        stop=tenacity.stop_after_delay(patience),
        wait=tenacity.wait_random(0.05, 0.25),
        reraise=True,
    )
    try:
        with retrying(_open, path, read_only) as connection:
            connection.execute(SETTINGS)
            yield connection
    # Blocks are read when they are needed, so damage can show in any query.
    except duckdb.Error as error:
        raise damaged(path, error) from None


@contextmanager
def peek(path: Path) -> Iterator[Connection]:
    """Read the file at once or, if another program is holding it, a copy of it."""
    with ExitStack() as stack:
        try:
            db = stack.enter_context(connect(path, patience=0))
        except WarehouseBusy as busy:
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            try:
                shutil.copyfile(path, copy)
                with suppress(FileNotFoundError):
                    shutil.copyfile(log_path(path), log_path(copy))
                db = stack.enter_context(duckdb.connect(copy, read_only=True))
                positions(db)
            except (OSError, duckdb.Error):
                # It was being written to.
                raise busy from None
        yield db


def value(connection: Connection, query: str) -> Any:
    return connection.execute(query).fetchall()[0][0]


def format_of(connection: Connection) -> int:
    """0 for a database that nothing was loaded into."""
    try:
        return int(value(connection, "SELECT max(version) FROM schema_version"))
    except duckdb.CatalogException:
        return 0


def is_old(connection: Connection, path: Path) -> bool:
    """Whether it is still to be migrated. Refuses a newer version's file."""
    return bool(pending_migrations("warehouse", path, format_of(connection)))


@cache
def tables_of(format: int) -> dict[str, list[str]]:
    with Journal(format=format) as empty:
        return empty.tables()


def tables(connection: Connection) -> dict[str, list[str]]:
    """The columns of each of the journal's tables, as the file's own format has them."""
    format = format_of(connection)
    return tables_of(format) if format else {}


def positions(connection: Connection) -> dict[str, int]:
    """The number of each table's last row."""
    lasts = [
        f"SELECT '{table}', coalesce(max(seq), 0) FROM {table}" for table in tables(connection)
    ]
    return dict(connection.execute(" UNION ALL ".join(lasts)).fetchall()) if lasts else {}


def cells(
    connection: Connection,
    table: str,
    names: Sequence[str],
    where: str = "true",
    values: Mapping[str, Any] | None = None,
) -> Iterator[Cells]:
    """These columns of a table's rows, cell for cell as the journal stores them."""
    schema = connection.sql(f"SELECT {quoted(names)} FROM {table}")
    selected = ", ".join(
        f"strftime(timezone('UTC', \"{name}\"), '%Y-%m-%dT%H:%M:%S.%f+00:00')"
        if kind == TIMESTAMP_TZ
        else f'"{name}"'
        for name, kind in zip(names, schema.types, strict=True)
    )
    found = connection.execute(f"SELECT {selected} FROM {table} WHERE {where} ORDER BY seq", values)
    while batch := found.fetchmany(_ROWS_PER_FETCH):
        yield from batch
