"""Each change of a study's estimates, and the evidence that changed with it."""

import difflib
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from delphi_core.audit.archive import StudyArchive
from delphi_core.estimates.result import ResultRecord
from delphi_core.formatting import count
from delphi_core.grouping import grouped
from delphi_core.store.codec import to_cell

Status = Literal["current", "superseded", "removed", "outdated"]
_DIFF_LINES = 12
_DIFF_WIDTH = 200


@dataclass(frozen=True)
class EvidenceChange:
    id: str
    change: Literal["changed", "added", "removed"]
    old_sha256: str | None
    new_sha256: str | None
    # Lines that begin with - or +. None unless asked for.
    diff: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Change:
    """A row of the `estimates` view, beside the one before it. The numbers are those in force."""

    quantity: str
    valid_from: datetime
    valid_to: datetime | None
    status: Status
    # Why this result came about, and why it is outdated if it is.
    reason: str
    outdated_because: str | None
    source: Literal["panel", "given", "override"]
    unit: str
    # None for a first result, and after a change of unit.
    previous_estimate: float | None
    estimate: float
    ci_low: float | None
    ci_high: float | None
    p05: float
    p50: float
    p95: float
    model: str | None
    evidence: tuple[EvidenceChange, ...]
    result_id: str


def timelines(record: StudyArchive) -> dict[str, list[Change]]:
    """Each quantity's changes, oldest first, as they stood at the record's time."""
    with record.db.cursor() as db:
        db.execute("SET VARIABLE delphi_as_of = ?", [record.as_of and to_cell(record.as_of)])
        query = "SELECT result_id, status, valid_to, reason FROM estimates WHERE study = ?"
        rows = {name: row for name, *row in db.execute(query, [record.name]).fetchall()}
    own = grouped((r.quantity, r) for r in record.results if not r.experiment)
    return {
        quantity: [
            _change(before, result, *rows[result.result_id])
            for before, result in zip([None, *results], results, strict=False)
        ]
        for quantity, results in sorted(own.items())
    }


def _change(
    before: ResultRecord | None,
    result: ResultRecord,
    status: Status,
    valid_to: datetime | None,
    because: str,
) -> Change:
    comparable = before if before and before.unit == result.unit else None
    return Change(
        quantity=result.quantity,
        valid_from=result.recorded_at,
        valid_to=valid_to and valid_to.astimezone(UTC),
        status=status,
        reason=result.reason,
        outdated_because=because if status == "outdated" else None,
        source=result.source,
        unit=result.unit,
        previous_estimate=comparable.in_force.estimate if comparable else None,
        model=result.model,
        evidence=changed_evidence(before.evidence, result.evidence) if before else (),
        result_id=result.result_id,
        **asdict(result.in_force),
    )


def changed_evidence(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[EvidenceChange, ...]:
    return tuple(
        EvidenceChange(
            name,
            "added" if name not in old else "removed" if name not in new else "changed",
            old.get(name),
            new.get(name),
        )
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    )


def diffs(
    record: StudyArchive, evidence: Sequence[EvidenceChange]
) -> dict[EvidenceChange, EvidenceChange]:
    """Each change with its `diff` filled in, once however many quantities share it."""
    texts = record.intact_texts(
        sha for e in evidence for sha in (e.old_sha256, e.new_sha256) if sha
    )
    return {
        e: replace(e, diff=_diff(*(texts.get(s or "", "") for s in (e.old_sha256, e.new_sha256))))
        for e in dict.fromkeys(evidence)
    }


def _diff(old: str, new: str) -> tuple[str, ...]:
    """Long lines are compared by sentence, so that a small edit to a paragraph reads as small."""
    parts = difflib.unified_diff(_sentences(old), _sentences(new), n=0)
    lines = [f"{line[0]} {line[1:]}" for line in list(parts)[2:] if not line.startswith("@")]
    if len(lines) > _DIFF_LINES:
        return (*lines[:_DIFF_LINES], f"… and {count(len(lines) - _DIFF_LINES, 'more line')}")
    return tuple(lines) or ("… only spacing changed",)


def _sentences(text: str) -> list[str]:
    lines = (
        line.replace(". ", ".\n").splitlines() if len(line) > _DIFF_WIDTH else [line]
        for line in text.splitlines()
    )
    return [
        piece
        for sentences in lines
        for sentence in sentences
        for piece in textwrap.wrap(sentence, _DIFF_WIDTH)
    ]
