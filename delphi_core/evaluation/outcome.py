"""What every evaluation reports besides its scores."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    import polars


@dataclass(frozen=True, kw_only=True)
class Outcome:
    # Empty if no panel was asked.
    models: tuple[str, ...] = ()
    # Replies received in this run, and their cost in USD: None if any is unknown.
    calls: int = 0
    cost_usd: float | None = 0.0
    figure: Path | None = None
    warnings: tuple[str, ...] = ()

    def frame(self) -> "polars.DataFrame":
        """One row per metric, as in the warehouse's view `evaluation_scores`."""
        import polars

        from delphi_core.evaluation.metric_rows import Evaluation, metric_rows

        names = dict.fromkeys(("evaluation", "dataset", "condition", "method", "metric"), str)
        schema = names | dict.fromkeys(("value", "low", "high"), float) | {"n": int}
        rows = metric_rows(cast(Evaluation, self))
        return polars.DataFrame([asdict(row) for row in rows], schema=schema)
