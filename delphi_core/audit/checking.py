"""Decides what is checked when the warehouse is behind its journal, busy or damaged."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import duckdb

from delphi_core.audit.findings import CheckResult, Violation, gathered
from delphi_core.audit.rules import Suite
from delphi_core.audit.suites import journal_suite, warehouse_suites
from delphi_core.store import warehouse as duck
from delphi_core.store.access import open_journal, read_warehouse
from delphi_core.store.journal import journal_path
from delphi_core.store.pairing import NotAPair, is_behind

# These ask for rows, which a sound warehouse may lack only because it is behind.
_NEED_EVERY_ROW = ("contents", "studies with failures")


def audit_warehouse(
    warehouse: Path, study: str | None, submit: Callable[[Suite], Future[CheckResult]]
) -> CheckResult:
    """Audit the file as it is and then, if it is sound but behind, with the rows that it lacks.

    Each table is submitted once it is read. The file is let go before any verdict is waited for.
    """
    suites: list[tuple[str, Future[CheckResult]]] = []
    copies: list[Future[CheckResult]] = []
    is_whole = False
    with suppress(duck.WarehouseBusy), ExitStack() as stack:
        journal = None
        if journal_path(warehouse).exists():
            journal = stack.enter_context(open_journal(warehouse, create=False, paired=False))
        if duck.has_content(warehouse):
            db = stack.enter_context(duck.connect(warehouse, patience=1))
            try:
                if not duck.is_old(db, warehouse):
                    suites = [(suite.name, submit(suite)) for suite in warehouse_suites(db, study)]
                is_whole = not is_behind(db, warehouse, journal) if journal else bool(suites)
                if journal and study is None:
                    copies = [submit(journal_suite(db, journal))]
            except (duckdb.Error, NotAPair) as error:
                cause = str(error).partition("\n")[0]
                rule = "all can be read and match the journal"
                return CheckResult(False, (), (Violation("tables", rule, 1, (cause,)),))
    if is_whole:
        return gathered([*(pending for _, pending in suites), *copies])
    # Loading would put back the last rows of a table, and so hide that they were deleted.
    as_it_is = [pending for name, pending in suites if name not in _NEED_EVERY_ROW]
    if not (found := gathered([*as_it_is, *copies])).success:
        return found
    with read_warehouse(warehouse) as reading:
        loaded, warnings = list(map(submit, warehouse_suites(reading.db, study))), reading.warnings
    if warnings:
        warnings = [*warnings, "The check read the journal in place of the warehouse."]
    return replace(gathered([*loaded, *copies]), warnings=tuple(warnings))
