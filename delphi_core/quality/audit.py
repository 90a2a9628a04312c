"""Decides what is audited when the warehouse is behind its journal, busy or damaged."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from delphi_core.errors import BadInput
from delphi_core.quality.findings import CheckResult, Violation
from delphi_core.quality.rules import Suite
from delphi_core.quality.warehouse import journal_suite, warehouse_suites
from delphi_core.store import warehouse as duck
from delphi_core.store.access import open_journal, read_current
from delphi_core.store.journal import journal_path


def audit_warehouse(
    warehouse: Path, study: str | None, validate: Callable[[Sequence[Suite]], CheckResult]
) -> CheckResult:
    """Audit the file as it is and then, if it is sound but behind, with the rows that it lacks.

    The tables are read first and validated afterwards, so that the file is not held for long.
    """
    try:
        suites, is_behind = _as_it_is(warehouse, study)
        if suites and not is_behind:
            return validate(suites)
        # Loading would put back the last rows of a table, and so hide that they were deleted.
        if suites and not (found := validate([s for s in suites if s.name != "contents"])).success:
            return found
        with read_current(warehouse) as reading:
            suites, warnings = warehouse_suites(reading.db, study), reading.warnings
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        return CheckResult(
            False, (), (Violation("tables", "all can be read and match the journal", 1, (cause,)),)
        )
    if warnings:
        warnings = [*warnings, "The check read the journal in place of the warehouse."]
    return replace(validate(suites), warnings=tuple(warnings))


def _as_it_is(warehouse: Path, study: str | None) -> tuple[list[Suite], bool]:
    """The file's suites, and whether it is behind. None if it is absent, busy or to be migrated."""
    if not warehouse.exists():
        return [], True
    try:
        with duck.connect(warehouse, read_only=True, patience=1) as db:
            if duck.is_behind(db, warehouse, None):
                return [], True
            suites = warehouse_suites(db, study)
            if not journal_path(warehouse).exists():
                return suites, False
            with open_journal(warehouse, create=False) as journal:
                try:
                    is_behind = duck.is_behind(db, warehouse, journal)
                except BadInput as error:
                    raise duckdb.DataError(str(error)) from None
                if study is None:
                    with duck.connect(Path(":memory:"), read_only=False, patience=0) as rebuilt:
                        duck.load(rebuilt, warehouse, journal)
                        suites.append(journal_suite(db, rebuilt))
            return suites, is_behind
    except duck.WarehouseBusy:
        return [], True
