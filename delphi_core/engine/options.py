"""What a caller may choose about a run, and what it hears back while the run goes on."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from delphi_core.engine.outcomes import QuantityResult
from delphi_core.errors import BadInput
from delphi_core.providers.registry import DEFAULT_CONCURRENCY

DEFAULT_WAREHOUSE = "warehouse.duckdb"


@dataclass(frozen=True)
class Progress:
    """`calls_planned` grows with re-asks, and shrinks with early stops.

    A `message` is news worth a line.
    """

    calls_done: int
    calls_planned: int
    cost_usd: float | None
    message: str | None = None


@dataclass(frozen=True)
class RunOptions:
    warehouse: Path
    concurrency: int = DEFAULT_CONCURRENCY
    # Replaces the study's own.
    budget: float | None = None
    fresh: bool = False
    adopt: bool = False
    offline: bool = False
    scheduled: bool = False
    dask: str | None = None
    # The ids, of quantities or of families, that the run is limited to.
    quantities: tuple[str, ...] | None = None
    on_progress: Callable[[Progress], None] | None = field(default=None, compare=False)
    # Hears of each new result once it is in the journal, so even from a run that is cut short.
    on_change: Callable[[QuantityResult], None] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.concurrency < 1:
            raise BadInput("--concurrency: give 1 or more.")
        if self.budget is not None and not self.budget >= 0:
            raise BadInput("--budget: give an amount in USD, 0 or more.")
        if self.dask and not re.fullmatch(r"local:[1-9]\d{0,2}|(?!local:)\S+:\d+", self.dask):
            raise BadInput(
                "--dask: give local:N, or a scheduler's address such as tcp://host:8786."
            )
        if self.offline and (self.fresh or self.dask):
            raise BadInput("--offline makes no call, so it cannot go with --fresh or --dask.")

    def tell(self, message: str) -> None:
        if self.on_progress:
            self.on_progress(Progress(0, 0, 0.0, message))
