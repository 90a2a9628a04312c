"""`delphi approve`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from delphi_core.engine.approving import approvable, record_approvals
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.engine.plan import binding_conflict
from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge
from delphi_core.protocol.replies import storable
from delphi_core.providers.model import model_warnings
from delphi_core.store.access import catch_up, open_journal, require_stored, study_lock
from delphi_core.study.dependencies import named_ids
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study


@dataclass(frozen=True)
class ApprovedResult:
    quantity: str
    estimate: float
    p05: float
    p95: float
    unit: str
    result_id: str


@dataclass(frozen=True)
class Approval:
    study: str
    approved_by: str
    approved_at: datetime
    note: str | None
    quantities: tuple[ApprovedResult, ...]
    warnings: tuple[str, ...]


@in_its_warehouse
def approve(
    study: str | Path,
    quantities: str | Iterable[str] | None = None,
    *,
    by: str,
    note: str | None = None,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    model: str | None = None,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
) -> Approval:
    """Record that a person accepts the results in force: all, or those of these ids or families.

    The name is recorded, not authenticated. Raises `BadInput`, and approves nothing, if one of
    them is stale, has failed or is missing. An approval lapses when its result changes.
    """
    if not (by := storable(" ".join(by.split()))):
        raise BadInput("--by: give the name of the person who approves.")
    note = storable((note or "").strip()) or None
    loaded = load_study(
        study, model=model, allow_path=allow_path, encoding=encoding, kept=JournalTexts(warehouse)
    )
    named = [quantities] if isinstance(quantities, str) else quantities
    names = named_ids(loaded, loaded.by_id if named is None else named, "approve")
    require_stored(path := Path(warehouse))
    with (
        open_journal(path, create=True) as journal,
        study_lock(path, loaded.name, wait=False, tell=lambda _: None),
    ):
        if conflict := binding_conflict(loaded, journal):
            raise BadInput(conflict)
        judge = Judge(loaded, journal)
        results = approvable(judge, names)
        approvals = record_approvals(journal, results, by, note)
        warnings = model_warnings(dict.fromkeys(model for one in results for model in one.models))
        warnings = [*warnings, *catch_up(path, journal)]
    approved = (
        ApprovedResult(
            one.quantity,
            *(one.in_force.estimate, one.in_force.p05, one.in_force.p95),
            one.unit,
            one.result_id,
        )
        for one in results
    )
    time = approvals[0].recorded_at
    return Approval(loaded.name, by, time, note, tuple(approved), tuple(warnings))
