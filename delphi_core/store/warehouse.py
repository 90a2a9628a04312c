"""The warehouse: a DuckDB copy of the journal, with views for people to query."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import tenacity

from delphi_core.errors import BadInput, DelphiError
from delphi_core.store.catalogue import RECORD_TYPES, OriginRecord
from delphi_core.store.codec import Record, column_list, columns, from_row
from delphi_core.store.journal import Journal
from delphi_core.store.migrate import MIGRATIONS, pending_migrations

Connection = duckdb.DuckDBPyConnection
_BYTES_PER_INSERT = 8_000_000
_ROWS_PER_FETCH = 50


class WarehouseBusy(DelphiError):
    pass


def _open(path: Path, read_only: bool) -> Connection:
    try:
        return duckdb.connect(path, read_only=read_only)
    except duckdb.ConnectionException:
        # This process has the file open in the other mode, as a notebook may.
        if read_only:
            return _open(path, read_only=False)
        raise WarehouseBusy(f"{path} is busy: this program has it open.") from None
    except duckdb.Error as error:
        if "lock" in str(error).replace(str(path.absolute()), "").lower():
            raise WarehouseBusy(f"{path} is busy: another program has it open.") from None
        cause = str(error).partition("\n")[0]
        raise BadInput(f"{path}: cannot open it as a warehouse ({cause}).") from None


@contextmanager
def connect(path: Path, *, read_only: bool, patience: float) -> Iterator[Connection]:
    """Wait up to `patience` seconds for other processes to close the file."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(WarehouseBusy),
        stop=tenacity.stop_after_delay(patience),
        wait=tenacity.wait_random(0.05, 0.25),
        reraise=True,
    )
    with retrying(_open, path, read_only) as connection:
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield connection


def _value(connection: Connection, query: str) -> Any:
    return connection.execute(query).fetchall()[0][0]


def _version(connection: Connection) -> int:
    has_table = "SELECT count(*) FROM duckdb_tables() WHERE table_name = 'schema_version'"
    if not _value(connection, has_table):
        return 0
    return int(_value(connection, "SELECT max(version) FROM schema_version"))


def _positions(connection: Connection) -> dict[str, int]:
    tables = {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
    return {
        kind.TABLE: _value(connection, f"SELECT coalesce(max(seq), 0) FROM {kind.TABLE}")
        if kind.TABLE in tables
        else 0
        for kind in RECORD_TYPES
    }


def is_behind(connection: Connection, path: Path, journal: Journal | None) -> bool:
    """Whether a load would change the file. Refuses a newer one, and another journal's."""
    version = _version(connection)
    is_old = bool(pending_migrations("warehouse", path, version))
    if journal is None or not version:
        return is_old
    loaded, written = _positions(connection), journal.positions()
    origin = [record.journal_id for record in journal.select(OriginRecord)]
    is_foreign = (
        loaded["origin"] and [_value(connection, "SELECT journal_id FROM origin")] != origin
    )
    if is_foreign or any(loaded[table] > written[table] for table in written):
        raise BadInput(
            f"{path} holds rows that {journal.path} lacks, so they are not a pair. Move one "
            "aside, and it is rebuilt from the other."
        )
    return is_old or loaded != written


def load(connection: Connection, path: Path, journal: Journal) -> None:
    """Bring the warehouse up to the journal, in one transaction that is safe to repeat."""
    if not is_behind(connection, path, journal):
        return
    try:
        connection.begin()
        _migrate(connection, path)
        with journal.transaction("DEFERRED"):
            for kind, position in zip(RECORD_TYPES, _positions(connection).values(), strict=True):
                for batch in _batches(journal.rows_after(kind, position)):
                    _insert(connection, kind, batch)
        connection.commit()
    except duckdb.Error as error:
        raise DelphiError(f"{path}: cannot load the journal into it ({error}).") from None


def _batches(rows: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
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


def _migrate(connection: Connection, path: Path) -> None:
    scripts = pending_migrations("warehouse", path, _version(connection))
    for number, script in scripts:
        connection.execute(f"{script}; INSERT INTO schema_version VALUES ({number})")
    if scripts:
        _comment(connection)


def _literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


def _comment(connection: Connection) -> None:
    """A column name means the same everywhere, unless the glossary has `table.column`."""
    import yaml

    glossary = yaml.load((MIGRATIONS / "glossary.yaml").read_bytes(), yaml.CBaseLoader)
    statements = []
    for kind in ("table", "view"):
        for name, meaning in glossary[f"{kind}s"].items():
            statements.append(f"COMMENT ON {kind} {name} IS {_literal(meaning)}")
            for column in connection.sql(f"FROM {name}").columns:
                meaning = glossary["columns"].get(f"{name}.{column}") or glossary["columns"][column]
                statements.append(f'COMMENT ON COLUMN {name}."{column}" IS {_literal(meaning)}')
    connection.execute(";".join(statements))


def _insert(connection: Connection, kind: type[Record], rows: Sequence[str]) -> None:
    """One JSON parameter carries the batch: binding row by row is hundreds of times slower."""
    names = ["seq", *columns(kind)]
    cells = ", ".join(f"cells[{index + 1}]" for index in range(len(names)))
    connection.execute(
        f"INSERT INTO {kind.TABLE} (seq, {column_list(kind)}) SELECT {cells} "
        """FROM unnest(from_json($rows, '[["VARCHAR"]]')) AS batch(cells)""",
        {"rows": f"[{','.join(rows)}]"},
    )


def restore_journal(connection: Connection, path: Path, journal: Journal) -> None:
    """Fill an empty journal from its warehouse, so that nothing is paid for again."""
    pending_migrations("warehouse", path, _version(connection))
    if not _version(connection):
        return
    with journal.transaction():
        for kind, position in zip(RECORD_TYPES, _positions(connection).values(), strict=True):
            found = connection.execute(f"SELECT {column_list(kind)} FROM {kind.TABLE} ORDER BY seq")
            while batch := found.fetchmany(_ROWS_PER_FETCH):
                journal.append(*(from_row(kind, row) for row in batch))
            if journal.positions()[kind.TABLE] != position:
                raise DelphiError(
                    f"{path}: rows of {kind.TABLE} were deleted, so it cannot restore the journal."
                )
