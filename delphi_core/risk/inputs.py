"""What a risk model is told about each quantity."""

from collections.abc import Mapping
from dataclasses import dataclass

from delphi_core.stats.distribution import Belief, Distribution, Pert
from delphi_core.stats.support import Support
from delphi_core.study.values import Given, Override


@dataclass(frozen=True)
class WeightedDistribution:
    """One expert's distribution, and its weight in the pool. Weights need not sum to one."""

    distribution: Distribution
    weight: float = 1.0


# By expert label. The same label in two inputs of one panel is the same expert.
RiskInput = Mapping[str, WeightedDistribution]


def stated_input(stated: Given | Override, support: Support) -> RiskInput:
    """The input for a value that no panel gave."""
    if isinstance(stated, Override):
        return {
            "override": WeightedDistribution(
                Belief((stated.low, stated.estimate, stated.high), support)
            )
        }
    shape = Pert(*stated.values) if stated.kind == "pert" else Belief(stated.values, support)
    return {"given": WeightedDistribution(shape)}
