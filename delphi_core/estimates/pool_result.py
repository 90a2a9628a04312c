"""What `pool` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from delphi_core.errors import DelphiError
from delphi_core.stats.measures import Convergence, Fit, Score, Validation
from delphi_core.study.values import PoolName

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class PooledQuantity:
    """One quantity's result. Without an estimate, `reason` says why."""

    quantity: str
    unit: str
    round: int
    n_experts: int
    estimate: float | None = None
    reason: str | None = None
    # The 95% interval of an unweighted mean: the experts' disagreement.
    ci_low: float | None = None
    ci_high: float | None = None
    # Of the pooled distribution: the uncertainty about the quantity.
    p05: float | None = None
    p50: float | None = None
    p95: float | None = None
    # By level. The classical model gives exactly the percentiles that the experts gave.
    percentiles: dict[float, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    realization: float | None = None
    # Best first.
    fits: tuple[Fit, ...] = ()
    expert_fits: dict[str, tuple[Fit, ...]] = field(default_factory=dict)
    convergence: Convergence | None = None
    collapsed: bool | None = None

    def distribution(self) -> Any:
        """The best fit to the pool, as a frozen `scipy.stats` distribution."""
        if not self.fits:
            raise DelphiError(f"{self.quantity} has no distribution: {self.reason}.")
        return self.fits[0].distribution()


@dataclass(frozen=True)
class ExpertScore(Score):
    expert: str


@dataclass(frozen=True)
class PoolResult:
    """The fields from `experts` on belong to the classical model."""

    method: PoolName
    quantities: tuple[PooledQuantity, ...]
    warnings: tuple[str, ...]
    experts: tuple[ExpertScore, ...] = ()
    decision_maker: Score | None = None
    cutoff: float | None = None
    leave_one_out: Validation | None = None

    def __getitem__(self, quantity: str) -> PooledQuantity:
        return {pooled.quantity: pooled for pooled in self.quantities}[quantity]

    def frame(self) -> "pl.DataFrame":
        """One row for each quantity."""
        import polars as pl

        numbers = ("estimate", "ci_low", "ci_high", "p05", "p50", "p95", "realization")
        schema: dict[str, type] = {
            "quantity": str,
            "unit": str,
            "round": int,
            "n_experts": int,
            **dict.fromkeys(numbers, float),
            "collapsed": bool,
            "reason": str,
        }
        columns = {name: [getattr(row, name) for row in self.quantities] for name in schema}
        return pl.DataFrame(columns, schema=schema)
