"""What a risk model gives. `dataclasses.asdict` makes any of these ready for JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import TypeAdapter

from delphi_core.plain import data_frame
from delphi_core.study.risk_section import ExpertPick

if TYPE_CHECKING:
    import polars

Label = Literal["exact", "uncertainty in the expected value", "outcomes, with chance events"]
ChangeKind = Literal[
    "row_added", "row_removed", "estimate", "override", "noise", "model", "sampling"
]
OUTSIDE_ROWS = "(outside the rows)"


@dataclass(frozen=True)
class Exceedance:
    """The probability that an output is greater than `value`."""

    value: float
    probability: float


@dataclass(frozen=True)
class InputShare:
    """The share of an output's variance that knowing the input would remove.

    Quantities tied by `relative_to` are known together. An input that is `per_event` is drawn anew
    for every event, so all that can be known about it is which expert is right.
    """

    quantities: tuple[str, ...]
    share: float
    mc_error: float
    per_event: bool

    @property
    def title(self) -> str:
        return " + ".join(self.quantities) + (" (drawn per event)" if self.per_event else "")


@dataclass(frozen=True)
class Output:
    name: str
    mean: float
    p05: float
    p50: float
    p95: float
    p99: float
    # The standard error of the mean.
    mc_error: float
    label: Label
    exceedance: tuple[Exceedance, ...]
    ranking: tuple[InputShare, ...] = ()
    # Events that the draws hardly ever show, and that could put the mean far off.
    rare_events: tuple[str, ...] = ()
    # The mean and the ranking then allow for events that the percentiles and the curve miss.
    is_beyond_draws: bool = False


@dataclass(frozen=True)
class Headline:
    output: str
    unit: str
    mean: float
    mc_error: float
    # Its mean in the worst 5% of the draws. None if that turns on events that no draw shows.
    tail_mean: float | None
    is_sum_over_rows: bool


@dataclass(frozen=True)
class AppetiteCheck:
    """The `probability` of losing more than `loss`, which may be at most `chance`."""

    name: str
    probability: float
    # None where the draws are too few to tell.
    met: bool | None
    of: Literal["headline", "option"]
    loss: float
    chance: float
    mc_error: float


@dataclass(frozen=True)
class Contribution:
    """A row's part of the headline's `mean` and `tail_mean`."""

    row: str
    mean: float
    tail_mean: float | None
    quantities: tuple[str, ...]


@dataclass(frozen=True)
class HeadlineChange:
    """How much one cause has added to the headline's mean."""

    cause: str
    amount: float
    kind: ChangeKind
    quantities: tuple[str, ...] = ()


@dataclass(frozen=True)
class EarlierRun:
    analysis_id: str
    recorded_at: datetime
    # Of the headline.
    mean: float


@dataclass(frozen=True)
class InformationValue:
    """The expected fall in loss from knowing `quantities` first, with its numerical error."""

    quantities: tuple[str, ...]
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Decision:
    # None where a rare event hides which option loses least.
    best: str | None
    options: tuple[Output, ...]
    # How much more the next best option is expected to lose, and the standard error of that.
    margin: float
    margin_mc_error: float
    evpi: InformationValue
    evppi: tuple[InformationValue, ...]


@dataclass(frozen=True)
class EventImportance:
    event: str
    probability: float
    source: Literal["quantity", "file"]
    birnbaum: float
    # None when the top event cannot happen.
    fussell_vesely: float | None
    # The top gate that these figures are for.
    top: str = ""


@dataclass(frozen=True)
class Estimate:
    """An input, as `delphi run` reports it."""

    quantity: str
    source: Literal["panel", "override", "given"]
    estimate: float
    p05: float
    p95: float
    unit: str
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class RiskResult:
    outputs: tuple[Output, ...]
    decision: Decision | None
    importance: tuple[EventImportance, ...]
    observed: dict[str, str]
    draws: int
    seed: int
    experts: ExpertPick
    warnings: tuple[str, ...]
    # None for a tree or a network alone.
    study: str | None = None
    estimates: tuple[Estimate, ...] = ()
    figures: tuple[Path, ...] = ()
    # None unless the fault tree uses one.
    mission_time: float | None = None
    headline: Headline | None = None
    appetite: tuple[AppetiteCheck, ...] = ()
    contributions: tuple[Contribution, ...] = ()
    since: EarlierRun | None = None
    changes: tuple[HeadlineChange, ...] = ()
    formulas: dict[str, str] = field(default_factory=dict)
    option_formulas: dict[str, str] = field(default_factory=dict)

    @property
    def headline_output(self) -> Output | None:
        name = self.headline and self.headline.output
        return next((output for output in self.outputs if output.name == name), None)

    def frame(self) -> "polars.DataFrame":
        """A row for each output."""
        numbers = dict.fromkeys(("mean", "mc_error", "p05", "p50", "p95", "p99"), float)
        return data_frame(self.outputs, {"name": str} | numbers | {"label": str})


def stored_result(document: Mapping[str, Any]) -> RiskResult:
    return TypeAdapter(RiskResult).validate_python(document)
