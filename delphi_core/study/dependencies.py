"""What a quantity's result depends on, and the part of a study that some quantities need."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise

from delphi_core.errors import BadInput, require_among
from delphi_core.grouping import grouped
from delphi_core.study.values import Quantity, Study


class Dependencies:
    """A baseline may belong to any panel. A sequence and Cooke's seeds stay within their own."""

    def __init__(self, study: Study) -> None:
        self._study = study
        # Under sequential memory, the id of the quantity that is asked before each.
        self.previous: dict[str, str] = {}
        # By panel, the seeds on which Cooke's weights are to be earned.
        self.seeds: dict[str | None, list[Quantity]] = {}
        for name, asked in study.asked_of.items():
            panel = study.panel_named(name)
            if panel.memory == "sequential":
                self.previous |= {after.id: before.id for before, after in pairwise(asked)}
            if panel.pool == "cooke":
                seeds = (q for q in asked if q.known is not None and q.fixed_weights is None)
                self.seeds[name] = list(seeds)

    def _needs(self, name: str) -> Iterator[str]:
        quantity = self._study.by_id[name]
        if quantity.relative_to and not quantity.fixed_baseline:
            yield quantity.relative_to
        if name in self.previous:
            yield self.previous[name]
        if not quantity.given:
            yield from (seed.id for seed in self.seeds.get(quantity.panel, ()))

    @cached_property
    def _needed_by(self) -> dict[str, list[str]]:
        return grouped((need, name) for name in self._study.by_id for need in self._needs(name))

    def needed_for(self, names: Iterable[str]) -> list[Quantity]:
        """These quantities and all that they depend on, in file order."""
        reached = _reach(names, self._needs, set())
        return [quantity for quantity in self._study.quantities if quantity.id in reached]

    def resting_on(self, name: str, known: set[str]) -> set[str]:
        """It and all that depend on it, less those that an earlier call has made `known`."""
        return _reach([name], lambda one: self._needed_by.get(one, ()), known)


def _reach(
    starts: Iterable[str], links: Callable[[str], Iterable[str]], known: set[str]
) -> set[str]:
    reached, unvisited = set(), list(starts)
    while unvisited:
        if (name := unvisited.pop()) not in reached and name not in known:
            reached.add(name)
            unvisited.extend(links(name))
    return reached


def named_ids(study: Study, names: Iterable[str], option: str = "--quantity") -> frozenset[str]:
    """The ids that an option names. A family's id, braces and all, stands for its rows."""
    meant = grouped((q.family, q.id) for q in study.quantities if q.family)
    meant |= {name: [name] for name in study.by_id}
    ids = set()
    for name in names:
        require_among(name, meant, f"{option}: there is no quantity")
        ids.update(meant[name])
    if not ids:
        raise BadInput("quantities: name at least one, or leave this out for them all.")
    return frozenset(ids)
