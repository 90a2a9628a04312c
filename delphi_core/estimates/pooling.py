"""From weighted beliefs to an estimate, percentiles and fits, for studies and tables alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from delphi_core.estimates.result import METHOD
from delphi_core.stats.cooke import weighted_quantiles
from delphi_core.stats.cooke_items import Item
from delphi_core.stats.distribution import THREE_LEVELS, Belief, mixture_quantile
from delphi_core.stats.fitting import fit_families
from delphi_core.stats.measures import Fit
from delphi_core.stats.pools import mean_interval, pooled_estimate
from delphi_core.stats.support import Support
from delphi_core.study.values import PoolName

_FITTED_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def cooke_item(
    name: str,
    beliefs: Mapping[str, Belief],
    support: Support,
    known: float | None,
    levels: Sequence[float] | None = None,
) -> Item:
    """Each belief's 5th, 50th and 95th percentiles or, of other `levels`, those that it states."""
    answers = {
        expert: [
            belief.quantile(level) if levels is None or level in belief.levels else math.nan
            for level in levels or THREE_LEVELS
        ]
        for expert, belief in beliefs.items()
    }
    return Item(name, answers, support.scale == "log", known)


def fixed_weights(
    models: Mapping[str, float], people: Sequence[str], human_share: float | None
) -> dict[str, float]:
    """The seats keep their weights. People have one vote each, or `human_share` between them."""
    votes = dict.fromkeys(people, 1.0)
    if human_share is None or not people or not any(models.values()):
        return {**models, **votes}
    return {
        label: share * weight / math.fsum(group.values())
        for group, share in [(models, 1 - human_share), (votes, human_share)]
        for label, weight in group.items()
    }


@dataclass(frozen=True)
class Pool:
    """Where a pool is undefined, its numbers raise a `ValueError` with the reason."""

    name: PoolName
    beliefs: Mapping[str, Belief]
    weights: Mapping[str, float]
    support: Support
    # For Cooke's pool, as in `cooke_item`. A seed's known value widens its intrinsic range.
    known: float | None = None
    levels: tuple[float, ...] | None = None
    method: int = METHOD

    @cached_property
    def _medians(self) -> list[float]:
        return [belief.quantile(0.5) for belief in self.beliefs.values()]

    @cached_property
    def _weights(self) -> list[float]:
        return [self.weights[expert] for expert in self.beliefs]

    @cached_property
    def _decision_maker(self) -> dict[float, float]:
        known, levels = self.known if self.method > 1 else None, self.levels or THREE_LEVELS
        item = cooke_item("", self.beliefs, self.support, known, self.levels)
        return dict(zip(levels, weighted_quantiles(item, self.weights, levels), strict=True))

    def _percentiles(self, levels: Sequence[float]) -> dict[float, float]:
        if self.name == "cooke" and self.method > 1:
            return self._decision_maker
        beliefs = list(self.beliefs.values())
        return {level: mixture_quantile(beliefs, self._weights, level) for level in levels}

    @property
    def estimate(self) -> float:
        if self.name == "cooke":
            return self._decision_maker[0.5]
        return pooled_estimate(self.name, self._medians, self._weights, self.support)

    @property
    def disagreement(self) -> tuple[float, float] | tuple[None, None]:
        """Only an equally weighted mean has a t interval."""
        is_plain = self.name == "mean" and math.isclose(min(self._weights), max(self._weights))
        return (is_plain and mean_interval(self._medians, self.support)) or (None, None)

    @property
    def percentiles(self) -> dict[float, float]:
        """Under Cooke's pool the decision maker's, and otherwise those of the mixture."""
        return self._percentiles(THREE_LEVELS)

    @property
    def fits(self) -> list[Fit]:
        """Best first."""
        percentiles = self._percentiles(_FITTED_LEVELS)
        return fit_families([*percentiles], sorted(percentiles.values()), self.support)
