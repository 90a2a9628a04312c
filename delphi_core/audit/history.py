"""Each change of a study's estimates, and the evidence that changed with it."""

import difflib
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.passage_edits import passage_edits
from delphi_core.estimates.result import ResultRecord
from delphi_core.formatting import count
from delphi_core.grouping import grouped
from delphi_core.library.selections import is_passage
from delphi_core.store.codec import to_cell
from delphi_core.study.values import Evidence

Status = Literal["current", "superseded", "removed", "outdated"]
_DIFF_LINES = 12
_DIFF_WIDTH = 200
# The end of a long line that is no table's row, before another such line.
_WRAP = re.compile(r"^(?!.*  |\|)(.{40,})\n(?!.*  |\||$)", re.MULTILINE)


@dataclass(frozen=True)
class EvidenceChange:
    id: str
    change: Literal["changed", "added", "removed"]
    old_sha256: str | None
    new_sha256: str | None
    # Lines that begin with - or +. None unless asked for.
    diff: tuple[str, ...] | None = None
    # What to call it: the id or, for a passage, its file and place at the time of the change.
    source: str = ""
    # A passage's file, and the page on which the difference begins.
    file: str | None = None
    page: int | None = None
    # An edit can split or join passages. These are the hashes of any after the first.
    further_old: tuple[str, ...] = ()
    further_new: tuple[str, ...] = ()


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
    # Whether it moved by more than asking the same panel again would. None if that is unknown.
    beyond_noise: bool | None = None


def timelines(record: StudyArchive) -> dict[str, list[Change]]:
    """Each quantity's changes, oldest first, as they stood at the record's time."""
    with record.db.cursor() as db:
        db.execute("SET VARIABLE delphi_as_of = ?", [record.as_of and to_cell(record.as_of)])
        query = """SELECT result_id, status, valid_to, reason, beyond_noise
            FROM estimates WHERE study = ?"""
        rows = {name: row for name, *row in db.execute(query, [record.name]).fetchall()}
    own = grouped((r.quantity, r) for r in record.results if not r.experiment)
    passages = record.texts(
        sha256
        for results in own.values()
        for before, result in pairwise(results)
        for name, sha256 in before.evidence.items() ^ result.evidence.items()
        if is_passage(name, sha256)
    )
    return {
        quantity: [
            _change(
                before,
                result,
                (*_evidence_changes(record, before, result, passages),) if before else (),
                *rows[result.result_id],
            )
            for before, result in zip([None, *results], results, strict=False)
        ]
        for quantity, results in sorted(own.items())
    }


def _change(
    before: ResultRecord | None,
    result: ResultRecord,
    evidence: tuple[EvidenceChange, ...],
    status: Status,
    valid_to: datetime | None,
    because: str,
    beyond_noise: bool | None,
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
        evidence=evidence,
        result_id=result.result_id,
        beyond_noise=beyond_noise,
        **asdict(result.in_force),
    )


def evidence_between(
    record: StudyArchive, before: ResultRecord, after: ResultRecord
) -> tuple[EvidenceChange, ...]:
    """How two results' evidence differs, whatever came between them."""
    differing = before.evidence.items() ^ after.evidence.items()
    passages = record.texts(sha256 for name, sha256 in differing if is_passage(name, sha256))
    return tuple(_evidence_changes(record, before, after, passages))


def _evidence_changes(
    record: StudyArchive, before: ResultRecord, after: ResultRecord, passages: Mapping[str, str]
) -> Iterator[EvidenceChange]:
    old, new = before.evidence, after.evidence
    lost: list[Evidence] = []
    gained: list[Evidence] = []
    for name, sha256 in {**old, **new}.items():
        if old.get(name) == new.get(name):
            continue
        if is_passage(name, sha256) and (
            chosen := record.passage(after.quantity, sha256, after.recorded_at)
        ):
            (gained if name in new else lost).append(chosen.with_text(passages.get(sha256, "")))
        else:
            kind = _kind(name in old, name in new)
            yield EvidenceChange(name, kind, old.get(name), new.get(name), source=name)
    for was, now in passage_edits(lost, gained):
        old_hashes, new_hashes = [old[one.id] for one in was], [new[one.id] for one in now]
        source, page = _place_of_edit(was, now)
        yield EvidenceChange(
            (now or was)[0].id,
            _kind(bool(was), bool(now)),
            next(iter(old_hashes), None),
            next(iter(new_hashes), None),
            source=source,
            file=(now or was)[0].file,
            page=page,
            further_old=tuple(old_hashes[1:]),
            further_new=tuple(new_hashes[1:]),
        )


def _kind(was_there: bool, is_there: bool) -> Literal["changed", "added", "removed"]:
    return "changed" if was_there and is_there else "added" if is_there else "removed"


def _place_of_edit(was: Sequence[Evidence], now: Sequence[Evidence]) -> tuple[str, int | None]:
    """The source of the stretch that differs, and its first page."""
    old, new = ("\n".join(one.text for one in side) for side in (was, now))
    passages, length = now or was, len(new or old)
    first = min(_common_start(old, new), length - 1)
    last = max(first, length - 1 - _common_start(old[::-1], new[::-1]))
    sources, pages = [], []
    for passage in passages:
        if first <= len(passage.text) and last >= 0:
            start, end = (passage.source_at(max(offset, 0)) for offset in (first, last))
            sources.append(start if start == end else passage.source)
            pages.append(passage.page_map.page_at(max(first, 0)))
        first, last = first - len(passage.text) - 1, last - len(passage.text) - 1
    return " · ".join(dict.fromkeys(sources)) or passages[0].source, next(iter(pages), None)


def _common_start(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071  # texts, not paths


def diffs(
    record: StudyArchive, evidence: Sequence[EvidenceChange], *, whole: bool = False
) -> dict[EvidenceChange, EvidenceChange]:
    """Each change with its `diff` filled in, once however many quantities share it."""
    sides = {
        e: [
            [sha256 for sha256 in side if sha256]
            for side in ((e.old_sha256, *e.further_old), (e.new_sha256, *e.further_new))
        ]
        for e in evidence
    }
    texts = record.intact_texts(sha256 for old, new in sides.values() for sha256 in old + new)

    def text_of(change: EvidenceChange, hashes: list[str]) -> str:
        text = "\n".join(texts[sha256] for sha256 in hashes)
        # After an edit, the rest of a paragraph wraps differently on its page.
        return _WRAP.sub(r"\1 ", text).replace(". ", ".\n") if change.page else text

    return {
        e: replace(e, diff=_diff(text_of(e, old), text_of(e, new), whole))
        for e, (old, new) in sides.items()
    }


def _diff(old: str, new: str, whole: bool) -> tuple[str, ...]:
    """Long lines are compared by sentence, so that a small edit to a paragraph reads as small."""
    parts = difflib.unified_diff(_sentences(old), _sentences(new), n=0)
    lines = [f"{line[0]} {line[1:]}" for line in list(parts)[2:] if not line.startswith("@")]
    if len(lines) > _DIFF_LINES and not whole:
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
