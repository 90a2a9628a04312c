"""What a run and `status` report, as plain values."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from delphi_core.errors import DelphiError
from delphi_core.estimates.judge import Planner, Standing
from delphi_core.estimates.result import ResultRecord
from delphi_core.stats.summary import NUMBERS

if TYPE_CHECKING:
    import polars


@dataclass(frozen=True, kw_only=True)
class QuantityResult:
    """The numbers are those in force, and None unless the quantity has a current result.

    `ci_low` to `ci_high` is disagreement; `p05` to `p95`, uncertainty about the quantity.
    """

    quantity: str
    status: Literal["elicited", "reused", "given", "waiting", "failed"]
    estimate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p05: float | None = None
    p50: float | None = None
    p95: float | None = None
    n_experts: int = 0
    unit: str
    # Why it failed or waits, or else why this run changed it.
    reason: str = ""
    changed: bool = False
    # None for a first result, and after a change of unit.
    previous_estimate: float | None = None
    elicitation_id: str | None = None
    panel_estimate: float | None = None
    models_estimate: float | None = None
    people_estimate: float | None = None
    override: dict[str, Any] | None = None
    missing: dict[str, str] = field(default_factory=dict)
    rounds: list[dict[str, Any]] = field(default_factory=list)
    fit: dict[str, Any] | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def distribution(self) -> Any:
        """The family that best fits the panel's pool, as a frozen `scipy.stats` distribution."""
        from delphi_core.stats.fitting import scipy_distribution

        if self.fit is None:
            raise DelphiError(f"{self.quantity} has no fitted distribution.")
        return scipy_distribution(self.fit["family"], self.fit["parameters"])


@dataclass(frozen=True)
class RunResult:
    study: str
    run_id: str
    quantities: tuple[QuantityResult, ...]
    # Replies received in this run, and their cost in USD: None if any is unknown.
    calls: int
    cost_usd: float | None
    removed: tuple[str, ...] = ()
    # Why the run ended before its work did.
    stopped: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return all(quantity.status != "failed" for quantity in self.quantities)

    def frame(self) -> "polars.DataFrame":
        import polars

        schema = (
            {"quantity": str, "status": str}
            | dict.fromkeys(NUMBERS, float)
            | {"n_experts": int, "unit": str, "reason": str}
        )
        rows = [[getattr(quantity, name) for name in schema] for quantity in self.quantities]
        return polars.DataFrame(rows, schema=schema, orient="row")


class RunStopped(DelphiError):
    """No further call could succeed. What was finished is stored, and is in `result`."""

    def __init__(self, message: str, result: RunResult | None = None) -> None:
        super().__init__(message)
        self.result = result


def result_fields(result: ResultRecord) -> dict[str, Any]:
    """The fields of a `QuantityResult` that a stored result fills."""
    copied = (
        "n_experts",
        "elicitation_id",
        "models_estimate",
        "people_estimate",
        "missing",
        "rounds",
        "diagnostics",
        "warnings",
    )
    hidden = ("signature", "expert", "best")

    def shown(entry: dict[str, Any] | None) -> dict[str, Any] | None:
        return entry and {key: value for key, value in entry.items() if key not in hidden}

    return (
        asdict(result.in_force)
        | {name: getattr(result, name) for name in copied}
        | {
            "panel_estimate": None if result.given else result.estimate,
            "override": shown(result.override),
            "fit": shown(result.fits[0] if result.fits else None),
        }
    )


@dataclass(frozen=True)
class QuantityStatus:
    quantity: str
    stale: bool
    reason: str | None


def obstacle(planner: Planner, standing: Standing) -> str:
    """What keeps an unsettled quantity from a result, if anything but calls to be made."""
    if not standing.blocker:
        return standing.problem
    root = planner.root_cause(standing)
    state = {"open": "is stale", "waiting": "is waiting"}.get(root.state, "failed")
    return f"it depends on {root.quantity.id}, which {state}"


def staleness(planner: Planner, standing: Standing) -> QuantityStatus:
    if not standing.is_stale:
        return QuantityStatus(standing.quantity.id, False, None)
    reasons = filter(None, [planner.changes(standing), obstacle(planner, standing)])
    free = " (no call needed)" if standing.result and standing.stored else ""
    return QuantityStatus(standing.quantity.id, True, "; ".join(reasons) + free)
