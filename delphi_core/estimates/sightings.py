"""Ties what people wrote to the question that was being asked when a run first saw it.

Their tables name a quantity by its id alone, and the question behind an id can change.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any, Literal

from delphi_core.estimates.cautions import Caution
from delphi_core.estimates.fingerprint import evidence_hashes
from delphi_core.estimates.result import OverrideStatus, SignedOverride
from delphi_core.hashing import digest
from delphi_core.plain import json_ready
from delphi_core.protocol.judgements import stated
from delphi_core.store.codec import Record, now
from delphi_core.store.journal import Journal
from delphi_core.study.form_stamp import form_stamp
from delphi_core.study.values import Override, PersonJudgement, Quantity

_Kind = Literal["person", "prior", "override"]
_OVERRIDE_FLAGS = {
    "expired": "expired after {}, and no longer applies. Renew it, or remove its row.",
    "evidence_changed": "still applies, but its evidence has changed. Review it, and change its "
    "reason to confirm it.",
    "question_changed": "was for another question or unit, and no longer applies. To sign it "
    "again, change its reason or its expiry.",
}


@dataclass(frozen=True, kw_only=True)
class SightingRecord(Record):
    TABLE = "sightings"
    study: str
    quantity: str
    kind: _Kind
    said: dict[str, Any]
    question: str
    unit: str
    # None while the library has passages unread. A second sighting then adds it.
    evidence: dict[str, str] | None
    # None if the person saw another context or other evidence than this.
    context: str | None


def signature(override: Override) -> str:
    return digest({key.name: json_ready(getattr(override, key.name)) for key in fields(Override)})


def override_status(
    first: SightingRecord, question: str, unit: str, evidence: dict[str, str] | None
) -> OverrideStatus:
    """Leaving its expiry aside."""
    if (first.question, first.unit) != (question, unit):
        return "question_changed"
    return "holds" if evidence is None or first.evidence in (None, evidence) else "evidence_changed"


_Firsts = dict[tuple[_Kind, str], SightingRecord]


def _firsts(sightings: Iterable[SightingRecord]) -> _Firsts:
    best_last = sorted(sightings, key=lambda s: (s.evidence is None, s.recorded_at), reverse=True)
    return {(seen.kind, digest(seen.said)): seen for seen in best_last}


def stray_sightings(journal: Journal, study: str, present: Collection[str]) -> _Firsts:
    """Those of ids that have left. Renaming and rewording at once must not bring a row along."""
    stored = journal.select(SightingRecord, study=study)
    return _firsts(seen for seen in stored if seen.quantity not in present)


class Vetted:
    """`quantity` is left with the answers that were given to its question as it now stands.

    `is_read` is false while its library may still add evidence. `ids` are its own and its former
    ones, and `context` is the hash of the study's context.
    """

    def __init__(
        self,
        written: Quantity,
        is_read: bool,
        ids: Sequence[str],
        study: str,
        context: str,
        today: date,
        journal: Journal,
        strays: Callable[[], _Firsts],
    ) -> None:
        self.quantity, self._study, self._context = written, study, context
        self.override: SignedOverride | None = None
        self.cautions: list[Caution] = []
        # What is seen here for the first time.
        self.unrecorded: list[SightingRecord] = []
        if not (written.people or written.prior or written.override):
            return
        stored = (
            s for name in ids for s in journal.select(SightingRecord, study=study, quantity=name)
        )
        self._evidence = evidence_hashes(written) if is_read else None
        self._firsts, self._strays = _firsts(stored), strays()
        self.quantity = replace(written, people=self._people(), prior=self._prior())
        if written.override:
            self.override = self._signed(written.override, today)

    def _first(self, kind: _Kind, said: dict[str, Any], *, saw_all: bool = True) -> SightingRecord:
        key, asked = (kind, digest(said)), (self.quantity.question, self.quantity.unit)
        if key not in self._firsts and (stray := self._strays.get(key)):
            self._firsts[key] = replace(stray, quantity=self.quantity.id, recorded_at=now())
            self.unrecorded.append(self._firsts[key])
        seen = self._firsts.get(key)
        lacks_evidence = seen and seen.evidence is None and (seen.question, seen.unit) == asked
        if seen is None or (lacks_evidence and self._evidence is not None):
            self._firsts[key] = SightingRecord(
                study=self._study,
                quantity=self.quantity.id,
                kind=kind,
                said=said,
                question=self.quantity.question,
                unit=self.quantity.unit,
                evidence=self._evidence,
                context=self._context if saw_all else None,
            )
            self.unrecorded.append(self._firsts[key])
        return self._firsts[key]

    def _warn(self, text: str) -> None:
        caution = Caution("people", f"{text} To confirm the same numbers, change the rationale.")
        if caution not in self.cautions:
            self.cautions.append(caution)

    def _people(self) -> tuple[PersonJudgement, ...]:
        """Someone whose answer is set aside keeps their seat, and so can be waited for."""
        quantity, rows, last = self.quantity, [], {}
        for row in quantity.people:
            if row.set_aside and Caution("people", row.set_aside) not in self.cautions:
                self.cautions.append(Caution("people", row.set_aside))
            seen = self._first_of_person(row) if row.values else None
            if seen and (seen.question, seen.unit) != (quantity.question, quantity.unit):
                how = f"in {seen.unit}" if seen.unit != quantity.unit else "to another question"
                self._warn(f"{row.expert}'s answer was given {how}, and is left out.")
                row = replace(row, levels=(), values=())
            elif seen:
                last[row.expert, row.round] = seen
            rows.append(row)
        for person, seen in {person: last[person, r] for person, r in sorted(last)}.items():
            is_as_seen = (seen.evidence, seen.context) == (self._evidence, self._context)
            if self._evidence is not None and not is_as_seen:
                self._warn(f"{person}'s answer still counts, but its evidence has changed.")
        return tuple(rows)

    def _first_of_person(self, row: PersonJudgement) -> SightingRecord:
        """The evidence may have changed while a form was out, before any run saw its answer."""
        if not row.stamp:
            return self._first("person", stated(row))
        form = [row.expert, row.round, row.stamp]
        known = (seen for seen in self._firsts.values() if seen.evidence is not None)
        is_edited = any(seen.said.get("form") == form for seen in known)
        saw_all = is_edited or row.stamp.startswith(form_stamp(self.quantity, self._context))
        return self._first("person", stated(row) | {"form": form}, saw_all=saw_all)

    def _prior(self) -> tuple[PersonJudgement, ...]:
        """A prior is only a starting point, so it may come from a question that differs."""
        rows = []
        for row in self.quantity.prior:
            seen = self._first("prior", stated(row))
            if seen.unit != self.quantity.unit:
                self._warn(f"A prior that was given in {seen.unit} is left out.")
                continue
            if seen.question != self.quantity.question:
                self._warn("The prior is still shown, but the question has changed.")
            rows.append(row)
        return tuple(rows)

    def _signed(self, override: Override, today: date) -> SignedOverride:
        quantity, signed = self.quantity, signature(override)
        first = self._first("override", {"signature": signed})
        status = override_status(first, quantity.question, quantity.unit, self._evidence)
        if override.expires < today:
            status = "expired"
        if flag := _OVERRIDE_FLAGS.get(status):
            text = f"The override by {override.by} {flag.format(override.expires)}"
            self.cautions.append(Caution("override", text))
        return SignedOverride(**vars(override), signature=signed, status=status)
