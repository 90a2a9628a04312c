"""What every evaluation gives: its cost, and its scores as rows of one shape."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delphi_core.plain import data_frame

if TYPE_CHECKING:
    import polars

# The method under which a panel's own scores are listed.
PANEL = "panel"


@dataclass(frozen=True)
class MetricRow:
    """The first five fields are a key within one evaluation. An undefined value is None."""

    evaluation: str
    dataset: str
    condition: str
    method: str
    metric: str
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluationResult(ABC):
    # Empty if no panel was asked.
    models: tuple[str, ...] = ()
    # Replies received in this run, and their cost in USD: None if any is unknown.
    calls: int = 0
    cost_usd: float | None = 0.0
    figure: Path | None = None
    warnings: tuple[str, ...] = ()

    @abstractmethod
    def metrics(self) -> Iterator[MetricRow]: ...

    def score_rows(self) -> list[dict[str, Any]]:
        """The metrics as the table `scores` holds them."""
        rows = [asdict(row) | {"condition": row.condition or None} for row in self.metrics()]
        return [{key: row[key] for key in row if key != "evaluation"} for row in rows]

    def frame(self) -> "polars.DataFrame":
        """One row per metric, as in the warehouse's view `evaluation_scores`."""
        names = dict.fromkeys(("evaluation", "dataset", "condition", "method", "metric"), str)
        schema = names | dict.fromkeys(("value", "low", "high"), float) | {"n": int}
        return data_frame(self.metrics(), schema)
