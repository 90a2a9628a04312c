"""`delphi verify`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from delphi_core.audit.archive import StudyArchive, study_name
from delphi_core.audit.copies import warehouse_differences
from delphi_core.audit.differences import Difference
from delphi_core.audit.verification import Audit
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.errors import BadInput, DelphiError
from delphi_core.store import warehouse as duck
from delphi_core.store.access import Reading, catch_up, open_journal, read_warehouse
from delphi_core.store.journal import journal_path

_PATIENCE = 3.0


@dataclass(frozen=True)
class Verification:
    study: str
    ok: bool
    # How many results, elicitations, replies and texts were checked.
    checked: dict[str, int]
    differences: tuple[Difference, ...]
    # What could not be checked.
    warnings: tuple[str, ...]


def verify(
    study: str | Path,
    *,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    encoding: str = "utf-8",
) -> Verification:
    """Recompute every stored result of a study from the raw replies, and name what differs.

    `study` is the study's file or its name. Raises if the study has no result.
    """
    with _source_of_truth(Path(warehouse)) as (reading, differences):
        record = StudyArchive(reading.db, study_name(reading.db, study, encoding))
        if not (record.results or differences):
            raise DelphiError(f"{record.name} has no result, so there is nothing to verify.")
        audit = Audit(record)
    found = (*audit.differences, *differences)
    warnings = (*audit.limits, *reading.warnings)
    return Verification(record.name, not found, dict(audit.checked), found, warnings)


@contextmanager
def _source_of_truth(warehouse: Path) -> Iterator[tuple[Reading, list[Difference]]]:
    """A fresh copy of the journal, and how the warehouse differs from it."""
    if not journal_path(warehouse).exists():
        with read_warehouse(warehouse) as reading:
            alone = f"There is no {journal_path(warehouse)}, so the warehouse was verified alone."
            yield Reading(reading.db, [alone]), []
        return
    with duck.connect(Path(":memory:"), read_only=False, patience=0) as fresh:
        with open_journal(warehouse, create=False) as journal:
            warnings = []
            # Rows that the journal lacks keep the two from pairing, and are named below.
            with suppress(BadInput):
                warnings = catch_up(warehouse, journal)
            # Opened first, so that a run under way cannot put it ahead of the copy.
            with duck.connect(warehouse, read_only=True, patience=_PATIENCE) as stored:
                duck.is_behind(stored, warehouse, None)  # refuses a newer version's file
                duck.load(fresh, warehouse, journal)
                differences = list(warehouse_differences(stored, fresh))
        yield Reading(fresh, warnings), differences
