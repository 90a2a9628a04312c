"""Compares a warehouse with a fresh copy of its journal."""

from collections.abc import Iterator

import duckdb

from delphi_core.audit.differences import Difference, mismatches
from delphi_core.store.warehouse import Connection, tables


def warehouse_differences(stored: Connection, fresh: Connection) -> Iterator[Difference]:
    """Every row of every study, and the views. Rows yet to be loaded are no difference."""
    for table in tables(fresh):
        try:
            for seq, problem in _row_problems(stored, fresh, table):
                yield Difference("warehouse", f"{table}, row {seq}", problem)
        except duckdb.Error as error:
            yield Difference("warehouse", table, str(error).partition("\n")[0])
    views = "SELECT view_name, sql FROM duckdb_views() WHERE NOT internal"
    definitions = dict(stored.execute(views).fetchall())
    for view, definition in fresh.execute(views).fetchall():
        if definitions.get(view) != definition:
            yield Difference("warehouse", f"view {view}", "it is missing, or was redefined")


def _row_problems(stored: Connection, fresh: Connection, table: str) -> Iterator[tuple[int, str]]:
    query = f"SELECT seq, list(md5(to_json(one))) FROM {table} AS one GROUP BY seq"
    loaded, written = (dict(db.execute(query).fetchall()) for db in (stored, fresh))
    last_loaded = max(filter(None, loaded), default=0)
    for seq in sorted({*loaded, *written}, key=lambda seq: seq or 0):
        if seq not in written or len(loaded.get(seq, ())) > 1:
            yield seq, "the warehouse has a row that the journal lacks"
        elif seq not in loaded and seq < last_loaded:
            yield seq, "the journal has a row that the warehouse lacks"
        elif seq in loaded and loaded[seq] != written[seq]:
            for problem in mismatches("", _row(stored, table, seq), _row(fresh, table, seq)):
                yield seq, f"{problem}, as in the journal"


def _row(db: Connection, table: str, seq: int) -> dict[str, object]:
    found = db.sql(f"FROM {table} WHERE seq = {seq:d}")
    return dict(zip(found.columns, found.fetchall()[0], strict=True))
