"""The changes that `stress` makes to a study's questions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from delphi_core.grouping import grouped
from delphi_core.stats.effects import Direction
from delphi_core.study.values import Evidence, Quantity, Scenario

WITHOUT_EVIDENCE = "without_evidence"
SCENARIO = "scenario:"


@dataclass(frozen=True)
class StressChange:
    """`edited` holds the quantities whose own evidence or assumptions differ, by id."""

    name: str
    edited: dict[str, Quantity]
    expect: Direction | None = None


def evidence_removals(quantities: Sequence[Quantity]) -> Iterator[StressChange]:
    """Each piece of evidence removed in turn, and then all of it."""
    holders = grouped(
        (name, each) for each in quantities for name in dict.fromkeys(map(_name, each.evidence))
    )
    for item_id, affected in holders.items():
        yield StressChange(
            f"without:{item_id}", {each.id: _without(each, item_id) for each in affected}
        )
    if holders:
        bare = {each.id: replace(each, evidence=()) for each in quantities if each.evidence}
        yield StressChange(WITHOUT_EVIDENCE, bare)


def scenario_change(scenario: Scenario, quantities: Iterable[Quantity]) -> StressChange:
    """`quantities` are among those that the scenario names."""
    edited = {
        quantity.id: changed
        for quantity in quantities
        if (changed := _in_scenario(quantity, scenario.by_row.get(quantity.id, scenario)))
        != quantity
    }
    return StressChange(SCENARIO + scenario.name, edited, scenario.expect)


def _name(item: Evidence) -> str:
    """The passages of one document are removed together, under its path."""
    return item.file or item.id


def _without(quantity: Quantity, item_id: str) -> Quantity:
    return replace(quantity, evidence=tuple(e for e in quantity.evidence if _name(e) != item_id))


def _in_scenario(quantity: Quantity, scenario: Scenario) -> Quantity:
    # A replacement keeps the place of what it replaces, so that only the text differs.
    evidence = {item.id: item for item in quantity.evidence if _name(item) not in scenario.remove}
    evidence |= {item.id: item for item in scenario.add}
    return replace(
        quantity,
        evidence=tuple(evidence.values()),
        assumptions=(*quantity.assumptions, *scenario.assume),
    )
