"""The `risk:` section of a study file. `delphi_core.risk` gives it meaning."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from delphi_core.files.cells import parse_number
from delphi_core.files.text import key_name
from delphi_core.study.entry import Entry, as_list

MIN_DRAWS = 1_000
MAX_DRAWS = 1_000_000
MAX_FORMULAS = 1_000
MAX_FORMULA_CHARACTERS = 10_000

_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[,' _][0-9]{3})+|[0-9]+")

T = TypeVar("T")


def _whole_number(written: object) -> object:
    """`100,000` cannot be a fraction here, though it could be as an amount."""
    if not isinstance(written, str):
        return written
    if _GROUPED.fullmatch(written):
        return int(re.sub(r"\D", "", written))
    return parse_number(written, points_may_group=True, percent_allowed=False)


def _amount(written: object) -> object:
    if not isinstance(written, str):
        return written
    return parse_number(written, points_may_group=True, percent_allowed=False)


def _chance(written: object) -> object:
    if isinstance(written, str):
        written = parse_number(written, points_may_group=False, percent_allowed=True)
    if isinstance(written, int | float) and not 0 <= written < 1:
        raise ValueError("write a chance below 100%, such as 5% or 0.05")
    return written


def _files(written: object) -> object:
    return [written] if isinstance(written, str | Path) else written or ()


def _all_filled(written: object) -> object:
    """Inside { }, YAML reads `a: 1,000` as `a: 1` and a key `000` without a value."""
    if isinstance(written, dict):
        for key in getattr(written, "lines", ()):
            if key not in written and key != "<<":
                raise ValueError(f"{key!r} has no value")
    return written


Formula = Annotated[str, Field(min_length=1, max_length=MAX_FORMULA_CHARACTERS)]
ExpertPick = Literal["per_draw", "per_input"]
_Whole = Annotated[int, BeforeValidator(_whole_number)]
_Time = Annotated[float, BeforeValidator(_whole_number)]
_Named = Annotated[dict[str, T], BeforeValidator(_all_filled)]


class DecisionSection(Entry):
    """A loss formula for each option. The best option has the least expected loss."""

    options: _Named[Formula] = Field(min_length=2, max_length=MAX_FORMULAS)


class HeadlineSection(Entry):
    """The output that matters most, and its currency."""

    output: str
    unit: str = ""

    @classmethod
    def from_text(cls, text: str) -> object:
        return {"output": text}


class AppetiteSection(Entry):
    """The greatest acceptable chance of losing more than `loss`."""

    loss: Annotated[float, BeforeValidator(_amount)] = Field(allow_inf_nan=False)
    chance: Annotated[float, BeforeValidator(_chance)]

    @model_validator(mode="before")
    @classmethod
    def _is_whole(cls, written: object) -> object:
        return _all_filled(written)


class NetworkCell(Entry):
    """The quantity that stands for P(variable = state | the parents' states)."""

    quantity: str
    variable: str
    state: str
    parents: _Named[str] = {}


class RiskSection(Entry):
    draws: _Whole = Field(default=100_000, ge=MIN_DRAWS, le=MAX_DRAWS)
    seed: _Whole = Field(default=0, ge=0)
    experts: Annotated[ExpertPick, BeforeValidator(lambda value: key_name(str(value)))] = "per_draw"
    outputs: _Named[Formula] = Field(default={}, max_length=MAX_FORMULAS)
    decision: DecisionSection | None = None
    headline: HeadlineSection | None = None
    appetite: AppetiteSection | None = None
    fault_tree: Annotated[tuple[Path, ...], BeforeValidator(_files)] = ()
    # For Open-PSA's `system-mission-time`.
    mission_time: _Time | None = Field(default=None, ge=0, allow_inf_nan=False)
    network: Path | None = None
    cells: Annotated[tuple[NetworkCell, ...], BeforeValidator(as_list)] = ()
    observe: _Named[str] = {}
    # The network's variables to report. Without any, all that are not observed.
    queries: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not (self.outputs or self.decision or self.fault_tree or self.network):
            raise ValueError("give at least one of outputs, decision, fault_tree and network")
        if self.network is None and (self.cells or self.observe or self.queries):
            raise ValueError("cells, observe and queries need a network")
        if self.appetite and not (self.headline or self.decision):
            raise ValueError("appetite needs a headline, as in headline: {output: annual_loss}")
        if self.mission_time is not None and not self.fault_tree:
            raise ValueError("mission_time needs a fault_tree")
        return self
