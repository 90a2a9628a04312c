"""A fault tree as part of a risk model."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from delphi_core.errors import BadInput, suggestion
from delphi_core.risk.decision_diagram import build_diagrams
from delphi_core.risk.open_psa import read_fault_tree
from delphi_core.risk.open_psa_values import Exponential, Expression
from delphi_core.risk.risk_result import EventImportance
from delphi_core.risk.simulation import require, require_probability
from delphi_core.stats.distribution import Floats
from delphi_core.study.risk_section import RiskSection

MAX_NODE_DRAWS = 5_000_000_000

DrawsOf = Callable[[str], Floats]


@dataclass(frozen=True)
class _Chance:
    """A basic event's probability, or its rate and its time. Each is a number or a quantity."""

    place: str
    factors: tuple[float | str, ...]

    @property
    def quantities(self) -> list[str]:
        return [factor for factor in self.factors if isinstance(factor, str)]

    def values(self, draws_of: DrawsOf) -> Floats:
        """At a constant rate λ, P(failure by t) = 1 − exp(−λt): 0.0839 for 1e-5 and 8,760."""
        factors = [draws_of(f) if isinstance(f, str) else np.array([f]) for f in self.factors]
        if len(factors) == 1:
            require_probability(factors[0], self.place, "its quantity")
            return factors[0]
        for values in factors:
            require(values >= 0, values, self.place, "its rate and its time must be 0 or more")
        return -np.expm1(-factors[0] * factors[1])


class TreeModel:
    """A basic event or a parameter takes the quantity with its name, or else the file's value."""

    def __init__(self, section: RiskSection, quantities: Collection[str]) -> None:
        self._tree = tree = read_fault_tree(section.fault_tree)
        self._section, self._known = section, quantities
        self.place, self.tops = tree.place, tuple(tree.tops)
        # None unless some event depends on it.
        self.mission_time: float | None = None
        self._diagrams = build_diagrams(tree)
        events = dict.fromkeys(e for diagram in self._diagrams.values() for e in diagram.events)
        self._chances = {event: self._chance(event) for event in events}
        for event, chance in self._chances.items():
            if len(chance.factors) > 1 and (both := events.keys() & chance.quantities):
                raise BadInput(
                    f"{self.place}, basic-event {event}: the quantity {both.pop()} would be both "
                    "its parameter and a basic event. Rename one of them."
                )
        size = sum(self._diagrams[top].size for top in self.tops if self.quantities_for(top))
        if size * section.draws > MAX_NODE_DRAWS:
            raise BadInput(
                f"{self.place}: a decision diagram of {size:,} nodes allows at most "
                f"{MAX_NODE_DRAWS // size:,} draws. Lower risk.draws."
            )

    def _chance(self, event: str) -> _Chance:
        place = f"{self.place}, basic-event {event}"
        if event in self._known:
            return _Chance(place, (event,))
        if event not in self._tree.values:
            hint = suggestion(event, [*self._known, *self._tree.values])
            raise BadInput(
                f"{place}: it has no <float> value, and no quantity has this id. If its value is "
                f"in another file, name both.{hint}"
            )
        return _Chance(place, tuple(self._factors(self._tree.values[event], place)))

    def _factors(self, term: Expression, place: str) -> Iterator[float | str]:
        if quantity := next((name for name in term.parameters if name in self._known), None):
            yield quantity
        elif isinstance(term.value, Exponential):
            yield from self._factors(term.value.rate, place)
            yield from self._factors(term.value.time, place)
        elif term.value is not None:
            yield term.value
        elif self._section.mission_time is not None:
            self.mission_time = self._section.mission_time
            yield self.mission_time
        else:
            raise BadInput(
                f"{place}: it needs a mission time, in {term.unit}. Give --mission-time, or "
                "mission_time in the study's risk section."
            )

    def quantities_for(self, top: str) -> list[str]:
        chances = (self._chances[event] for event in self._diagrams[top].events)
        return list(dict.fromkeys(name for chance in chances for name in chance.quantities))

    def top_probability(self, top: str, *draws: Floats) -> Floats:
        """Takes the draws of `quantities_for`, in that order."""
        drawn = dict(zip(self.quantities_for(top), draws, strict=True))
        diagram = self._diagrams[top]
        return diagram.probability(
            [self._chances[event].values(drawn.__getitem__) for event in diagram.events]
        )

    def importance(self, draws_of: DrawsOf) -> tuple[EventImportance, ...]:
        """For each top gate in turn, with every event at its mean probability."""
        means = {name: float(each.values(draws_of).mean()) for name, each in self._chances.items()}
        return tuple(entry for top in self.tops for entry in self._importance(top, means))

    def _importance(self, top: str, means: dict[str, float]) -> list[EventImportance]:
        """Greatest Fussell-Vesely first.

        Fussell-Vesely is the share of the top probability that goes if the event cannot happen:
        (P − P(top | not event)) / P = p · Birnbaum / P. For A or (B and C) with 0.1, 0.2 and 0.3
        it is 0.094 / 0.154 = 0.610 for A.
        """
        diagram = self._diagrams[top]
        chances = np.array([means[event] for event in diagram.events])
        whole = float(diagram.probability(list(chances[:, None]))[0])
        entries = [
            EventImportance(
                event,
                means[event],
                "quantity" if self._chances[event].quantities else "file",
                birnbaum,
                means[event] * birnbaum / whole if whole else None,
                top,
            )
            for event, birnbaum in zip(
                diagram.events, diagram.birnbaum(chances).tolist(), strict=True
            )
        ]
        return sorted(entries, key=lambda entry: (-(entry.fussell_vesely or 0), entry.event))
