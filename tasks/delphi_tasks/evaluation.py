"""The tasks of an evaluation. The work comes as a function, which Prefect does not copy."""

from collections.abc import Callable
from pathlib import Path

from delphi_core.evaluation.experiments import Evaluation
from delphi_tasks.base import delphi_task


@delphi_task("score")
def score_panel(label: str, score: Callable[[], Evaluation]) -> Evaluation:
    return score()


@delphi_task("draw")
def draw_figure(label: str, draw: Callable[[], Path | None]) -> Path | None:
    return draw()
