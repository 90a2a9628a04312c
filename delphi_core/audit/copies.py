"""Compares a warehouse with its journal, for `verify` and `check` alike."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb

from delphi_core.audit.differences import Difference, mismatches
from delphi_core.store import loading
from delphi_core.store import warehouse as duck
from delphi_core.store.access import WarehouseView, catch_up, open_journal, read_warehouse
from delphi_core.store.journal import Cells, Journal, journal_path
from delphi_core.store.migrate import pending_migrations
from delphi_core.store.pairing import is_behind

_DEFINITIONS = """
    SELECT 'view ' || view_name, sql FROM duckdb_views()
    WHERE database_name = current_database() AND NOT internal
    UNION ALL
    SELECT 'macro ' || lower(function_name), list((parameters, macro_definition))::VARCHAR
    FROM duckdb_functions() WHERE database_name = current_database() AND NOT internal GROUP BY 1"""
_BUILT_IN = "SELECT DISTINCT 'macro ' || function_name FROM duckdb_functions() WHERE internal"


@dataclass(slots=True)
class Compared:
    """A row of a table or, with no `seq`, a whole table, view or macro."""

    name: str
    seq: int | None
    problems: list[str]


def compare(db: duck.Connection, journal: Journal) -> Iterator[Compared]:
    """Every loaded row of every study, and any view or macro that differs."""
    for table, names in duck.tables(db).items():
        try:
            yield from _rows(db, journal, table, names)
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            yield Compared(table, None, [str(error).partition("\n")[0]])
    yield from _definitions(db)


def _definitions(db: duck.Connection) -> Iterator[Compared]:
    stored = dict(db.execute(_DEFINITIONS).fetchall())
    scripts = pending_migrations("warehouse", Path(), 0)
    shipped = _defined_by(*scripts[: duck.format_of(db)])
    for name, definition in shipped.items():
        if stored.get(name) != definition:
            yield Compared(name, None, ["it is missing, or was redefined"])
    # A user's macro named `now` changes what the views show, though their text is the same.
    if added := stored.keys() - shipped.keys():
        with duckdb.connect() as fresh:
            for (name,) in fresh.execute(_BUILT_IN).fetchall():
                if name in added:
                    yield Compared(name, None, ["it replaces a function of DuckDB's"])


@cache
def _defined_by(*scripts: tuple[int, str]) -> dict[str, str]:
    with duckdb.connect() as fresh:
        loading.migrate(fresh, scripts)
        return dict(fresh.execute(_DEFINITIONS).fetchall())


def _rows(
    db: duck.Connection, journal: Journal, table: str, names: list[str]
) -> Iterator[Compared]:
    written = journal.cells(table, names)
    original, lacking = next(written, None), ["the journal has a row that the warehouse lacks"]
    for row in duck.cells(db, table, names):
        seq = row[0]
        while original and original[0] < (seq or 0):
            yield Compared(table, original[0], lacking)
            original = next(written, None)
        if original is None or original[0] != seq:
            yield Compared(table, seq, ["the warehouse has a row that the journal lacks"])
            continue
        yield Compared(table, seq, [] if row == original else _cell_problems(names, row, original))
        original = next(written, None)


def _cell_problems(names: list[str], row: Cells, original: Cells) -> list[str]:
    stored, expected = (dict(zip(names, cells, strict=True)) for cells in (row, original))
    return [f"{problem}, as in the journal" for problem in mismatches("", stored, expected)]


@contextmanager
def read_compared(warehouse: Path) -> Iterator[tuple[WarehouseView, list[Difference]]]:
    """The journal's rows, and how the warehouse differs from them."""
    with ExitStack() as stack:
        if not journal_path(warehouse).exists():
            alone = f"There is no {journal_path(warehouse)}, so the warehouse was verified alone."
            yield WarehouseView(stack.enter_context(read_warehouse(warehouse)).db, [alone]), []
            return
        journal = stack.enter_context(open_journal(warehouse, create=False, paired=False))
        journal.require_sound()
        warnings, differences, db = catch_up(warehouse, journal), [], None
        if duck.has_content(warehouse):
            db = stack.enter_context(duck.connect(warehouse))
            duck.is_old(db, warehouse)  # refuses a newer version's file
            differences = [
                Difference("warehouse", f"{one.name}, row {one.seq}" if one.seq else one.name, text)
                for one in compare(db, journal)
                for text in one.problems
            ]
        # A file that equals its journal cell for cell can stand in for it.
        if db is None or differences or is_behind(db, warehouse, journal):
            db = stack.enter_context(loading.copy_in_memory(journal))
        yield WarehouseView(db, warnings), differences
