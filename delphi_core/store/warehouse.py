"""The warehouse: a DuckDB copy of the journal, with views for people to query."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import tenacity

from delphi_core.errors import BadInput, DelphiError
from delphi_core.store.catalogue import OriginRecord
from delphi_core.store.journal import Cells, Journal, quoted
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


def format_of(connection: Connection) -> int:
    has_table = "SELECT count(*) FROM duckdb_tables() WHERE table_name = 'schema_version'"
    if not _value(connection, has_table):
        return 0
    return int(_value(connection, "SELECT max(version) FROM schema_version"))


def tables(connection: Connection) -> dict[str, dict[str, str]]:
    """The type of each column of the journal's tables, as far as the file has them."""
    with Journal() as empty:
        found: dict[str, dict[str, str]] = {table: {} for table in empty.tables()}
    query = """SELECT table_name, column_name, data_type FROM duckdb_columns()
        WHERE database_name = current_database() AND schema_name = 'main' ORDER BY column_index"""
    for table, column, kind in connection.execute(query).fetchall():
        if table in found:
            found[table][column] = kind
    return {table: columns for table, columns in found.items() if columns}


def _positions(connection: Connection) -> Counter[str]:
    last = "SELECT coalesce(max(seq), 0) FROM"
    return Counter({table: _value(connection, f"{last} {table}") for table in tables(connection)})


def cells(connection: Connection, table: str, columns: Mapping[str, str]) -> Iterator[Cells]:
    """A table's rows, cell for cell as the journal stores them."""
    selected = ", ".join(
        f"strftime(\"{name}\", '%Y-%m-%dT%H:%M:%S.%f+00:00')" if "TIME" in kind else f'"{name}"'
        for name, kind in columns.items()
    )
    found = connection.execute(f"SELECT {selected} FROM {table} ORDER BY seq")
    while batch := found.fetchmany(_ROWS_PER_FETCH):
        yield from batch


def is_behind(connection: Connection, path: Path, journal: Journal | None) -> bool:
    """Whether a load would change the file. Refuses a newer one, and another journal's."""
    version = format_of(connection)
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
    return is_old or loaded != Counter(written)


def load(connection: Connection, path: Path, journal: Journal) -> None:
    """Bring the warehouse up to the journal, in one transaction that is safe to repeat."""
    if not is_behind(connection, path, journal):
        return
    try:
        connection.begin()
        _migrate(connection, path)
        with journal.transaction("DEFERRED"):
            loaded = _positions(connection)
            for table, names in journal.tables().items():
                for batch in _batches(journal.cells(table, names, after=loaded[table])):
                    _insert(connection, table, names, batch)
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
    scripts = pending_migrations("warehouse", path, format_of(connection))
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


def _insert(connection: Connection, table: str, names: Sequence[str], rows: Sequence[str]) -> None:
    """One JSON parameter carries the batch: binding row by row is hundreds of times slower."""
    selected = ", ".join(f"cells[{index + 1}]" for index in range(len(names)))
    connection.execute(
        f"INSERT INTO {table} ({quoted(names)}) SELECT {selected} "
        """FROM unnest(from_json($rows, '[["VARCHAR"]]')) AS batch(cells)""",
        {"rows": f"[{','.join(rows)}]"},
    )


def restore_journal(connection: Connection, path: Path, target: Path | None) -> Journal:
    """A new journal with the warehouse's rows, written in the warehouse's format and migrated."""
    version = format_of(connection)
    pending_migrations("warehouse", path, version)
    journal = Journal(target, format=version or None)
    stored, loaded = tables(connection), _positions(connection)
    with journal.transaction():
        for table, names in journal.tables().items() if version else ():
            if _value(connection, f"SELECT count(*) FROM {table}") != loaded[table]:
                raise DelphiError(
                    f"{path}: rows of {table} were deleted, so it cannot restore the journal."
                )
            columns = {name: stored[table][name] for name in names}
            journal.insert_cells(table, names, cells(connection, table, columns))
    journal.migrate()
    return journal
