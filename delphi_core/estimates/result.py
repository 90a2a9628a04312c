"""A quantity's result as it is stored."""

from dataclasses import dataclass, field
from typing import Any, Literal

from delphi_core.providers.model import Model
from delphi_core.stats.summary import NUMBERS, Numbers
from delphi_core.store.codec import Record


@dataclass(frozen=True, kw_only=True)
class ResultRecord(Record):
    """The numbers are the panel's own, or the given ones. `in_force` applies any override."""

    TABLE = "results"
    result_id: str
    study: str
    experiment: str
    replicate: int
    quantity: str
    reason: str
    # What the result was computed from. While this is unchanged, the stored row stands.
    basis: dict[str, Any]
    elicitation_id: str | None
    fingerprint: str
    question: str
    unit: str
    support: dict[str, Any]
    evidence: dict[str, str]
    attributes: dict[str, str]
    override: dict[str, Any] | None
    run_id: str

    estimate: float
    ci_low: float | None
    ci_high: float | None
    p05: float
    p50: float
    p95: float
    given: dict[str, Any] | None = None
    model: str | None = None
    pool: str | None = None
    n_experts: int = 0
    models_estimate: float | None = None
    people_estimate: float | None = None
    members: list[dict[str, Any]] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    rounds: list[dict[str, Any]] = field(default_factory=list)
    fits: list[dict[str, Any]] = field(default_factory=list)
    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def models(self) -> list[Model]:
        return [Model(name) for name in dict.fromkeys(m["model"] for m in self.members) if name]

    @property
    def is_overridden(self) -> bool:
        return self.override is not None and self.override["status"] != "expired"

    @property
    def override_flag(self) -> str | None:
        match self.override:
            case {"status": "expired", "by": by, "expires": day}:
                return f"The override by {by} expired after {day}, and no longer applies."
            case {"status": "evidence_changed", "by": by}:
                return f"The override by {by} still applies, but its evidence has changed."
        return None

    @property
    def in_force(self) -> Numbers:
        if self.override and self.is_overridden:
            low, estimate, high = (self.override[key] for key in ("low", "estimate", "high"))
            return Numbers(estimate, None, None, low, estimate, high)
        return Numbers(*(getattr(self, name) for name in NUMBERS))


@dataclass(frozen=True, kw_only=True)
class MarkRecord(Record):
    """A change in a result's standing that brings no new number."""

    TABLE = "marks"
    result_id: str
    status: Literal["current", "outdated", "removed"]
    reason: str
    run_id: str
