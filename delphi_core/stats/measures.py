"""What the statistics return. Apart from them, so that reading a result imports no SciPy."""

import math
from dataclasses import dataclass
from typing import Any, Literal

Family = Literal["beta", "logit-normal", "normal", "log-normal", "gamma", "point"]


@dataclass(frozen=True)
class Fit:
    """`misfit` is max |F(value) − level|: 0.02 if a stated 95th percentile is the fit's 93rd."""

    family: Family
    parameters: dict[str, float]
    misfit: float
    poor: bool

    def distribution(self) -> Any:
        """The fit as a frozen `scipy.stats` distribution."""
        from scipy import stats

        family, parameters = self.family, self.parameters
        lower, upper = parameters.get("lower", -math.inf), parameters.get("upper", math.inf)
        match family, parameters:
            case "beta", {"alpha": alpha, "beta": beta}:
                return stats.beta(alpha, beta, loc=lower, scale=upper - lower)
            case "logit-normal", {"mu": mu, "sigma": sigma}:
                return stats.johnsonsb(-mu / sigma, 1 / sigma, loc=lower, scale=upper - lower)
            case "normal", {"mu": mu, "sigma": sigma} if math.isinf(lower) and math.isinf(upper):
                return stats.norm(mu, sigma)
            case "normal", {"mu": mu, "sigma": sigma}:
                return stats.truncnorm(
                    (lower - mu) / sigma, (upper - mu) / sigma, loc=mu, scale=sigma
                )
            case "log-normal", {"mu": mu, "sigma": sigma, "shift": shift}:
                return stats.lognorm(sigma, loc=shift, scale=math.exp(mu))
            case "gamma", {"shape": shape, "scale": scale, "shift": shift}:
                return stats.gamma(shape, loc=shift, scale=scale)
            case "point", {"value": value}:
                return stats.rv_discrete(values=([value], [1.0]))()
        raise ValueError(
            f"there is no {family} distribution with the parameters {dict(parameters)}"
        )


@dataclass(frozen=True)
class Convergence:
    """Of the experts who answered every round, so that a dropout cannot pass for agreement."""

    experts: int
    # The standard deviation of their estimates in each round, in the quantity's unit.
    spreads: tuple[float, ...]
    # The last spread over the first: below 1 the panel drew together. None if it began as one.
    spread_ratio: float | None
    # The mean absolute change of an estimate in the last round.
    last_move: float


@dataclass(frozen=True)
class VarianceShares:
    """Shares of the variance of the estimates, which add up to 1."""

    model: float
    # What `model` would be on average if the models did not differ.
    model_by_chance: float
    # None unless every persona sat on every model. `rest` is then persona and noise together.
    persona: float | None
    rest: float


@dataclass(frozen=True)
class Score:
    """Calibration, and mean information over the seeds. None where no answer defines one."""

    calibration: float | None
    information: float | None
    seeds_answered: int

    @property
    def combined(self) -> float | None:
        if self.calibration is None or self.information is None:
            return None
        return self.calibration * self.information


@dataclass(frozen=True)
class Validation:
    """The panel's score on seeds that did not set its weights, beside that of equal weights."""

    weighted: Score
    equal: Score
    verdict: Literal["better", "not_better", "too_few_seeds"]
