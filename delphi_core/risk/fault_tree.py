"""A fault tree as part of a risk model."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from delphi_core.errors import BadInput, suggestion
from delphi_core.risk.decision_diagram import build_diagram
from delphi_core.risk.open_psa import read_fault_tree
from delphi_core.risk.risk_result import EventImportance
from delphi_core.risk.simulation import require_probability
from delphi_core.stats.distribution import Floats

MAX_NODE_DRAWS = 5_000_000_000


class TreeModel:
    """A basic event takes the quantity with its name, or else its value in the file."""

    def __init__(self, path: Path, quantities: Collection[str], draws: int) -> None:
        tree = read_fault_tree(path)
        self.path, self.name = path, tree.name
        self._diagram = build_diagram(tree)
        self._from_file = tree.probabilities
        self.quantities = [event for event in self._diagram.events if event in quantities]
        for event in self._diagram.events:
            if event not in quantities and event not in tree.probabilities:
                hint = suggestion(event, [*quantities, *tree.probabilities])
                raise BadInput(
                    f"{path}, basic-event {event}: it has no <float> value, and no quantity has "
                    f"this id.{hint}"
                )
        if self.quantities and self._diagram.size * draws > MAX_NODE_DRAWS:
            raise BadInput(
                f"{path}: a decision diagram of {self._diagram.size:,} nodes allows at most "
                f"{MAX_NODE_DRAWS // self._diagram.size:,} draws. Lower risk.draws."
            )

    def top_probability(self, *draws: Floats) -> Floats:
        """Takes the draws of `quantities`, in that order."""
        drawn = dict(zip(self.quantities, draws, strict=True))
        for event, values in drawn.items():
            require_probability(values, f"{self.path}, basic-event {event}", "its quantity")
        return self._diagram.probability(
            [
                drawn[event] if event in drawn else np.array([self._from_file[event]])
                for event in self._diagram.events
            ]
        )

    def importance(self, means: Mapping[str, float]) -> tuple[EventImportance, ...]:
        """Importance with each quantity at its mean, greatest Fussell-Vesely first.

        Fussell-Vesely is the share of the top probability that goes if the event cannot happen:
        (P − P(top | not event)) / P = p · Birnbaum / P. For A or (B and C) with 0.1, 0.2 and 0.3
        it is 0.094 / 0.154 = 0.610 for A.
        """
        events, values = self._diagram.events, {**self._from_file, **means}
        chances = np.array([values[event] for event in events])
        top = float(self._diagram.probability(list(chances[:, None]))[0])
        entries = [
            EventImportance(
                event,
                values[event],
                "quantity" if event in means else "file",
                birnbaum,
                values[event] * birnbaum / top if top else None,
            )
            for event, birnbaum in zip(
                events, self._diagram.birnbaum(chances).tolist(), strict=True
            )
        ]
        return tuple(sorted(entries, key=lambda entry: (-(entry.fussell_vesely or 0), entry.event)))
