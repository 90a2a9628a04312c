"""`delphi verify`."""

from dataclasses import dataclass
from pathlib import Path

from delphi_core.audit.archive import StudyArchive, study_name
from delphi_core.audit.copies import read_compared
from delphi_core.audit.differences import Difference
from delphi_core.audit.seal import seal_of, seal_problems, typed_seal
from delphi_core.audit.verification import Audit
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.errors import DelphiError
from delphi_core.risk.earlier_runs import risk_runs
from delphi_core.risk.rerunning import RiskAudit


@dataclass(frozen=True)
class Verification:
    study: str
    ok: bool
    # How many results, elicitations, replies and texts were checked.
    checked: dict[str, int]
    differences: tuple[Difference, ...]
    # What could not be checked.
    warnings: tuple[str, ...]
    # A hash of the record as it is now. None if anything differs.
    seal: str | None = None


@in_its_warehouse
def verify(
    study: str | Path,
    *,
    seal: str | None = None,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    encoding: str = "utf-8",
) -> Verification:
    """Recompute every stored result of a study and risk run, and name what differs.

    `study` is the study's file or its name. Raises if the study has no result. Given a `seal` of
    an earlier day, it also checks that all that was on record then is unchanged.
    """
    earlier = None if seal is None else typed_seal(seal)
    with read_compared(Path(warehouse)) as (reading, differences):
        record = StudyArchive(reading.db, study_name(reading.db, study, encoding))
        if not (record.results or risk_runs(record) or differences):
            raise DelphiError(f"{record.name} has no result, so there is nothing to verify.")
        audit, risks = Audit(record), RiskAudit(record)
        broken = (
            [Difference("seal", earlier, p) for p in seal_problems(record, earlier)]
            if earlier
            else []
        )
        found = (*broken, *audit.differences, *risks.differences, *differences)
        today = None if found else seal_of(record)
    warnings = (*audit.limits, *risks.limits, *reading.warnings)
    checked = dict(audit.checked) | ({"risk_runs": risks.recomputed} if risks.recomputed else {})
    return Verification(record.name, not found, checked, found, warnings, today)
