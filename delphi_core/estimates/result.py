"""A quantity's result as it is stored."""

from dataclasses import dataclass, field
from typing import Any, Literal

from delphi_core.estimates.cautions import Caution, CautionKind, first_method_kind
from delphi_core.estimates.slips import NEGATIVE, outliers, reaches_below_zero
from delphi_core.protocol.judgements import Assessment
from delphi_core.protocol.transcript import EarlyStop
from delphi_core.providers.model import Model
from delphi_core.stats.measures import Convergence, Fit, Score, Validation, VarianceShares
from delphi_core.stats.summary import NUMBERS, Numbers
from delphi_core.stats.support import Support
from delphi_core.store.codec import Record
from delphi_core.study.values import Given, Override, PoolName

# Raise this whenever the same answers would give another result, were it only one more diagnostic,
# and keep the old way for the old number: `verify` computes each result by its own method.
# Under method 1, Cooke's pool gave the percentiles of the mixture, not the decision maker's.
METHOD = 2

OverrideStatus = Literal["holds", "evidence_changed", "question_changed", "expired"]
IN_FORCE = ("holds", "evidence_changed")


@dataclass(frozen=True)
class SignedOverride(Override):
    signature: str
    status: OverrideStatus


@dataclass(frozen=True)
class PoolSettings:
    """The parts of a panel that decide a result, but not what is asked."""

    weights: dict[str, float]
    pool: PoolName
    human_share: float | None
    cooke_weights: Literal["global", "item"]
    cooke_optimise: bool


@dataclass(frozen=True)
class Seed:
    known: float
    elicitation: str


@dataclass(frozen=True, kw_only=True)
class Basis:
    """What a result is computed from. While this is unchanged, the result stands."""

    # A hash of the given value, with its question, unit, bounds and evidence.
    given: str | None = None
    elicitation: str | None = None
    pool: PoolSettings | None = None
    # Under Cooke's pool, the seeds that were answered; or, in an experiment, the study's weights.
    seeds: dict[str, Seed] | None = None
    weights: dict[str, float] | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    override: SignedOverride | None = None


@dataclass(frozen=True)
class Member(Assessment):
    weight: float


@dataclass(frozen=True)
class RoundSummary:
    round: int
    experts: int
    mean: float
    least: float
    greatest: float


@dataclass(frozen=True)
class RankedFit(Fit):
    # None for the pool.
    expert: str | None
    best: bool


@dataclass(frozen=True)
class CookeScores:
    experts: dict[str, Score]
    decision_maker: Score
    cutoff: float
    leave_one_out: Validation


@dataclass(frozen=True)
class Diagnostics:
    convergence: Convergence | None = None
    collapsed: bool | None = None
    variance_shares: VarianceShares | None = None
    cooke: CookeScores | None = None


@dataclass(frozen=True, kw_only=True)
class Aggregate(Numbers):
    """All that the method makes of a panel's answers, or of a given value."""

    method: int
    given: Given | None = None
    model: str | None = None
    pool: PoolName | None = None
    n_experts: int = 0
    models_estimate: float | None = None
    people_estimate: float | None = None
    members: list[Member] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    # By seat, the latest words of each model expert who objected in any round.
    objections: dict[str, str] = field(default_factory=dict)
    early_stop: EarlyStop | None = None
    rounds: list[RoundSummary] = field(default_factory=list)
    fits: list[RankedFit] = field(default_factory=list)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)

    @property
    def asked(self) -> list[str]:
        """The seats that were asked, whether or not they answered."""
        seats = [*(one.expert for one in self.members if one.kind == "model"), *self.missing]
        return sorted(seats, key=lambda seat: (len(seat), seat))


@dataclass(frozen=True, kw_only=True)
class ResultRecord(Record, Aggregate):
    """The numbers are the panel's own, or the given ones. `in_force` applies any override."""

    TABLE = "results"
    result_id: str
    study: str
    experiment: str
    replicate: int
    quantity: str
    reason: str
    basis: Basis
    elicitation_id: str | None
    fingerprint: str
    question: str
    unit: str
    support: dict[str, Any]
    evidence: dict[str, str]
    attributes: dict[str, str]
    override: SignedOverride | None
    warnings: list[str] = field(default_factory=list)
    warning_kinds: list[CautionKind] | None = None
    # The panel's name, if it has one. Not in the basis, so a new name makes nothing stale.
    panel: str | None = None
    run_id: str

    @property
    def cautions(self) -> list[Caution]:
        """Those to show today. `warnings` keeps what was said when it was stored."""
        kinds = self.warning_kinds or map(first_method_kind, self.warnings)
        stored = [one for one in map(Caution, kinds, self.warnings) if one.kind != "collapsed"]
        return [*stored, *self.slips()] if self.method == 1 else stored

    def slips(self) -> list[Caution]:
        support = Support(**{key: x for key, x in self.support.items() if x is not None})
        people = {m.expert: m.three_points(support) for m in self.members if m.kind == "person"}
        models = [member.values for member in self.members if member.kind == "model"]
        numbers, ranges = self.in_force, [*models, *people.values()]
        if self.source != "panel":
            is_bounded = self.source == "given" and self.given and self.given.kind == "pert"
            ranges = [] if is_bounded else [(numbers.p05, numbers.p50, numbers.p95)]
        return [*outliers(people, models), *[NEGATIVE] * reaches_below_zero(ranges, support)]

    @property
    def models(self) -> list[Model]:
        return [Model(name) for name in dict.fromkeys(m.model for m in self.members) if name]

    @property
    def needs_correction(self) -> bool:
        """Whether today's method gives other numbers from the same answers."""
        return self.method == 1 and self.pool == "cooke"

    @property
    def override_in_force(self) -> SignedOverride | None:
        return self.override if self.override and self.override.status in IN_FORCE else None

    @property
    def source(self) -> Literal["panel", "given", "override"]:
        return "override" if self.override_in_force else "given" if self.given else "panel"

    @property
    def in_force(self) -> Numbers:
        if override := self.override_in_force:
            estimate = override.estimate
            return Numbers(estimate, None, None, override.low, estimate, override.high)
        return Numbers(*(getattr(self, name) for name in NUMBERS))


@dataclass(frozen=True, kw_only=True)
class MarkRecord(Record):
    """A change in a result's standing that brings no new number."""

    TABLE = "marks"
    result_id: str
    status: Literal["current", "outdated", "removed"]
    reason: str
    run_id: str
