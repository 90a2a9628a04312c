"""What a stress test gives."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from delphi_core.plain import data_frame
from delphi_core.stats.effects import Effect
from delphi_core.stress.shifts import OutputShift

if TYPE_CHECKING:
    import polars


@dataclass(frozen=True)
class FailedRun:
    """A panel run without an estimate. Runs count from 1."""

    experiment: str
    quantity: str
    run: int
    reason: str


@dataclass(frozen=True)
class ShiftedHeadline:
    output: str
    unit: str


@dataclass(frozen=True)
class StressResult:
    study: str
    effects: tuple[Effect, ...]
    risk_shifts: tuple[OutputShift, ...]
    replicates: int
    # Replies received in this run, and their cost in USD: None if any is unknown.
    calls: int
    cost_usd: float | None
    failures: tuple[FailedRun, ...]
    # Why the test ended before its work did.
    stopped: str | None
    warnings: tuple[str, ...]
    figures: tuple[Path, ...] = ()
    headline: ShiftedHeadline | None = None
    # Those of `risk_shifts` that are the headline's.
    headline_shifts: tuple[OutputShift, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.failures

    def frame(self) -> "polars.DataFrame":
        """A row for each effect."""
        schema = (
            dict.fromkeys((field.name for field in fields(Effect)), float)
            | dict.fromkeys(("quantity", "change", "verdict", "expected"), str)
            | dict.fromkeys(("load_bearing", "wrong_direction"), bool)
        )
        return data_frame(self.effects, schema)
