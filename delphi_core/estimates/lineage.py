"""Follows a quantity through changes of its id, so that a rename loses no answer."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from delphi_core.estimates.fingerprint import evidence_hashes
from delphi_core.estimates.result import ResultRecord
from delphi_core.grouping import grouped
from delphi_core.hashing import digest
from delphi_core.protocol.transcript import ElicitationRecord
from delphi_core.store.codec import Record
from delphi_core.store.journal import Journal
from delphi_core.study.values import Evidence, Quantity, Study


@dataclass(frozen=True, kw_only=True)
class RenameRecord(Record):
    TABLE = "renames"
    study: str
    experiment: str
    quantity: str
    former_id: str


class Lineage:
    """An id that has left the study's file passes to one quantity that asks the same anew."""

    def __init__(
        self, study: Study, journal: Journal, chosen_for: Callable[[Quantity], Iterable[Evidence]]
    ) -> None:
        self._chosen_for = chosen_for
        self._journal, self._scope = journal, study.answers_scope
        self._present = study.file_ids | study.by_id.keys()
        self._former: dict[str, list[str]] = {}
        self._unrecorded: list[RenameRecord] = []
        for rename in journal.select(RenameRecord, **self._scope):
            self._follow(rename)
        if study.file_ids:
            self._find_renames(study)

    def ids(self, quantity: str) -> list[str]:
        """Its own id, then those that it had before."""
        return [quantity, *(x for x in self._former.get(quantity, ()) if x not in self._present)]

    def renames_of(self, quantities: Collection[str]) -> list[RenameRecord]:
        """Those of these quantities that the journal has yet to hear of."""
        return [rename for rename in self._unrecorded if rename.quantity in quantities]

    def _follow(self, rename: RenameRecord) -> None:
        inherited = [rename.former_id, *self._former.pop(rename.former_id, ())]
        earlier = self._former.get(rename.quantity, ())
        self._former[rename.quantity] = list(dict.fromkeys([*inherited, *earlier]))

    def _find_renames(self, study: Study) -> None:
        taken = {name for heir, names in self._former.items() for name in names if name != heir}
        stored = {
            name
            for kind in (ElicitationRecord, ResultRecord)
            for name in self._journal.quantities(kind, **self._scope)
        }
        left = sorted(stored - self._present - taken)
        offers = grouped((key, name) for name in left for key in set(self._asked(name)))
        claimed: set[str] = set()
        # Rows of a family may differ only in their evidence, so the closer match goes first.
        for closeness in (0, 1) if offers else ():
            for quantity in study.quantities:
                key = self._asked_now(quantity)[closeness]
                former = next((x for x in offers.get(key, ()) if x not in claimed), None)
                if former is None or quantity.id in claimed:
                    continue
                if quantity.id in self._former.get(former, ()) or key not in self._asked(
                    quantity.id
                ):
                    claimed |= {former, quantity.id}
                    rename = RenameRecord(**self._scope, quantity=quantity.id, former_id=former)  # type: ignore[arg-type]
                    self._unrecorded.append(rename)
                    self._follow(rename)

    def _asked_now(self, quantity: Quantity) -> tuple[str, str]:
        passages = {passage.id: passage.sha256 for passage in self._chosen_for(quantity)}
        return _keys(quantity.question, quantity.unit, evidence_hashes(quantity) | passages)

    def _asked(self, quantity: str) -> Iterator[str]:
        """The keys of all that was ever asked under this id and its former ones."""
        for name in self.ids(quantity):
            for record in self._journal.select(ElicitationRecord, **self._scope, quantity=name):
                yield from _keys(*(record.inputs[key] for key in ("question", "unit", "evidence")))
            if result := self._journal.last(ResultRecord, **self._scope, quantity=name):
                yield from _keys(result.question, result.unit, result.evidence)


def _keys(question: str, unit: str, evidence: Mapping[str, str]) -> tuple[str, str]:
    return digest([question, unit, evidence]), digest([question, unit])
