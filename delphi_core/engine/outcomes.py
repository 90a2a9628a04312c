"""What a run and `status` report, as plain values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from delphi_core.errors import DelphiError
from delphi_core.estimates.cautions import Caution, CautionKind
from delphi_core.estimates.result import ResultRecord
from delphi_core.estimates.standing import Ruling
from delphi_core.plain import json_ready
from delphi_core.stats.measures import Fit
from delphi_core.stats.summary import NUMBERS

if TYPE_CHECKING:
    import polars

# The run stopped first; an outage; a failure that would happen again; or such a failure of an
# earlier run, which this one did not try again.
FailureKind = Literal["unfinished", "passing", "lasting", "earlier"]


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
    # The seats that were asked and, if an adaptive panel stopped early, why.
    asked: list[str] = field(default_factory=list)
    early_stop: dict[str, Any] | None = None
    rounds: list[dict[str, Any]] = field(default_factory=list)
    fit: dict[str, Any] | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # None for the default panel, and for a given value.
    panel: str | None = None
    # None unless it failed.
    failure: FailureKind | None = None
    # Whether this run moved it by more than the panel's own noise. None if that cannot be judged.
    beyond_noise: bool | None = None
    # How many model experts objected to the question, and their words by seat.
    objections: int = 0
    objection_texts: dict[str, str] = field(default_factory=dict)
    # The kind of each of `warnings`.
    warning_kinds: list[CautionKind] = field(default_factory=list)

    def distribution(self) -> Any:
        """The family that best fits the panel's pool, as a frozen `scipy.stats` distribution."""
        if self.fit is None:
            raise DelphiError(f"{self.quantity} has no fitted distribution.")
        return Fit(**self.fit).distribution()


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
    broken_relations: tuple[str, ...] = ()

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


def warning_fields(cautions: Iterable[Caution]) -> dict[str, Any]:
    kinds = {caution.text: caution.kind for caution in cautions}
    return {"warnings": [*kinds], "warning_kinds": [*kinds.values()]}


def shown_result(result: ResultRecord, cautions: Iterable[Caution]) -> QuantityResult:
    """A stored result in the public shape, with any `cautions` that have come up since."""

    def shown(value: object, *hidden: str) -> Any:
        return value and {key: x for key, x in json_ready(value).items() if key not in hidden}

    unscored = () if result.diagnostics.cooke else ("cooke",)
    return QuantityResult(
        quantity=result.quantity,
        status="reused",
        unit=result.unit,
        panel=result.panel,
        **vars(result.in_force),
        n_experts=result.n_experts,
        elicitation_id=result.elicitation_id,
        panel_estimate=None if result.given else result.estimate,
        models_estimate=result.models_estimate,
        people_estimate=result.people_estimate,
        override=shown(result.override, "signature"),
        missing=result.missing,
        objections=len(result.objections),
        objection_texts=result.objections,
        asked=result.asked,
        early_stop=shown(result.early_stop),
        rounds=json_ready(result.rounds),
        fit=shown(next(iter(result.fits), None), "expert", "best"),
        diagnostics={} if result.given else shown(result.diagnostics, *unscored),
        **warning_fields([*result.cautions, *cautions]),
    )


@dataclass(frozen=True)
class QuantityStatus:
    quantity: str
    stale: bool
    reason: str | None
    # Who approved the result in force. None if nobody has, or if the approval has lapsed.
    approved_by: str | None = None
    # The last approval, even a lapsed one: its `by`, `at` and `note`, and whether it `holds`.
    approval: dict[str, Any] | None = None
    # The people who owe an answer, and the round that it is for.
    waiting_for: tuple[str, ...] = ()
    waiting_round: int | None = None


def shown_status(quantity: str, ruling: Ruling) -> QuantityStatus:
    last, holds = ruling.approval, ruling.is_approved
    return QuantityStatus(
        quantity,
        stale=ruling.state != "current",
        reason=ruling.reason or ruling.meanwhile or None,
        approved_by=last.approved_by if last and holds else None,
        approval={"by": last.approved_by, "at": last.recorded_at, "note": last.note, "holds": holds}
        if last
        else None,
        waiting_for=ruling.wait.people if ruling.wait else (),
        waiting_round=ruling.wait.round if ruling.wait else None,
    )
