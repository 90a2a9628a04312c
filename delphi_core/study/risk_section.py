"""The `risk:` section of a study file. `delphi_core.risk` gives it meaning."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MIN_DRAWS = 1_000
MAX_DRAWS = 1_000_000
MAX_FORMULAS = 1_000
MAX_FORMULA_CHARACTERS = 10_000

Formula = Annotated[str, Field(min_length=1, max_length=MAX_FORMULA_CHARACTERS)]
ExpertPick = Literal["per_draw", "per_input"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class DecisionSection(_Strict):
    """A loss formula for each option. The best option has the least expected loss."""

    options: dict[str, Formula] = Field(min_length=2, max_length=MAX_FORMULAS)


class NetworkCell(_Strict):
    """The quantity that stands for P(variable = state | the parents' states)."""

    quantity: str
    variable: str
    state: str
    parents: dict[str, str] = {}


class RiskSection(_Strict):
    draws: int = Field(default=100_000, ge=MIN_DRAWS, le=MAX_DRAWS)
    seed: int = Field(default=0, ge=0)
    experts: ExpertPick = "per_draw"
    outputs: dict[str, Formula] = Field(default={}, max_length=MAX_FORMULAS)
    decision: DecisionSection | None = None
    fault_tree: Path | None = None
    network: Path | None = None
    cells: tuple[NetworkCell, ...] = ()
    observe: dict[str, str] = {}
    # The network's variables to report. Without any, all that are not observed.
    queries: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not (self.outputs or self.decision or self.fault_tree or self.network):
            raise ValueError("give at least one of outputs, decision, fault_tree and network")
        if self.network is None and (self.cells or self.observe or self.queries):
            raise ValueError("cells, observe and queries need a network")
        return self
