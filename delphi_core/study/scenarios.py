"""Turns a study's `scenarios:` entries into values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from delphi_core.errors import suggestion
from delphi_core.files.tables import Row
from delphi_core.grouping import grouped
from delphi_core.study.evidence import EvidenceReader
from delphi_core.study.faults import Faults
from delphi_core.study.quantities import columns_in, filled_from
from delphi_core.study.schema import ScenarioEntry
from delphi_core.study.units import Blame
from delphi_core.study.values import Quantity, Scenario


@dataclass(frozen=True)
class ScenarioReader:
    quantities: Mapping[str, Quantity]
    # The table row of each quantity that has a family.
    rows: Mapping[str, Row]
    evidence: EvidenceReader
    faults: Faults

    @cached_property
    def _asked(self) -> dict[str, Quantity]:
        return {name: each for name, each in self.quantities.items() if not each.given}

    @cached_property
    def _families(self) -> dict[str, list[str]]:
        return grouped((each.family, each.id) for each in self._asked.values() if each.family)

    def read(self, entry: ScenarioEntry, blame: Blame) -> Scenario:
        """A family's id stands for its rows, and lets the changes use each row's `{column}`."""
        names = [id for name in entry.quantities for id in self._ids(name, blame)]
        names = list(dict.fromkeys(names or self._asked))
        changes = entry.model_dump(include={"assume", "remove", "add"}, exclude_defaults=True)
        if self._families.keys().isdisjoint(entry.quantities) or not columns_in(changes):
            scenario = self._scenario(entry, names, blame)
            self._require_used([[name] for name in scenario.remove], names, blame)
            return scenario
        by_row = {}
        for name in names:
            filled = filled_from(self._row(name, columns_in(changes), blame), changes)
            own = ScenarioEntry.model_validate({"name": entry.name, **filled})
            by_row[name] = self._scenario(own, [name], blame)
        # Not every row need have the document that is to be removed.
        spellings = zip(*(own.remove for own in by_row.values()), strict=True)
        self._require_used(list(spellings), names, blame)
        return Scenario(entry.name, tuple(names), expect=entry.expect, by_row=by_row)

    def _ids(self, name: str, blame: Blame) -> list[str]:
        if name in self._asked:
            return [name]
        if name not in self._families:
            hint = suggestion(name, [*self._asked, *self._families])
            raise blame("quantities", f"the panel is asked no quantity {name!r}.{hint}")
        return self._families[name]

    def _row(self, name: str, columns: set[str], blame: Blame) -> Row:
        row = self.rows.get(name)
        if missing := sorted(columns.difference(row.table.columns if row else ())):
            raise blame(
                "quantities", f"the scenario uses {{{missing[0]}}}, but {name} has no such column"
            )
        assert row
        return row

    def _scenario(self, entry: ScenarioEntry, names: Sequence[str], blame: Blame) -> Scenario:
        added = self.evidence.read(entry.add, partial(blame, "add"))
        return Scenario(
            entry.name, tuple(names), tuple(entry.assume), tuple(entry.remove), added, entry.expect
        )

    def _require_used(
        self, removals: Sequence[Sequence[str]], names: Sequence[str], blame: Blame
    ) -> None:
        used = {item.id for name in names for item in self._asked[name].evidence}
        holdings = {each.key: each for name in names for each in self._asked[name].library}
        used |= {file for each in holdings.values() for file in each.files}
        for ids in removals:
            # Evidence that could not be read has a fault of its own.
            if used.isdisjoint(ids) and not self.faults.found:
                hint = suggestion(ids[0], used)
                raise blame("remove", f"its quantities use no evidence {ids[0]!r}.{hint}")
