"""Leave-one-out predictions that need no model."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from scipy import special

from delphi_core.evaluation.datasets import Benchmark, KnownCell
from delphi_core.grouping import grouped


def baselines(benchmark: Benchmark) -> dict[str, dict[str, float]]:
    """Each baseline that the table allows, with its predictions by cell id."""
    methods = {
        "task_mean": task_mean(benchmark.cells),
        "agent_mean": _mean_of_others(benchmark.cells, lambda cell: cell.subject),
        "additive": _additive(benchmark.cells, benchmark.trials) if benchmark.trials else {},
    }
    return {method: predictions for method, predictions in methods.items() if predictions}


def task_mean(cells: Sequence[KnownCell]) -> dict[str, float]:
    """The mean of the other subjects on the same task. Of 1, 2 and 6, the last is predicted 1.5."""
    return _mean_of_others(cells, lambda cell: cell.task)


def _mean_of_others(
    cells: Sequence[KnownCell], key: Callable[[KnownCell], str]
) -> dict[str, float]:
    return {
        cell.id: fmean([other.value for other in group if other is not cell])
        for group in grouped((key(cell), cell) for cell in cells).values()
        if len(group) > 1
        for cell in group
    }


def _additive(cells: Sequence[KnownCell], trials: int) -> dict[str, float]:
    """Least squares for logit((N·p + 0.5)/(N + 1)) = subject + task, on all the other cells.

    The half keeps a rate of 0 finite (Cox 1970, The Analysis of Binary Data): 0 of 40 is −4.39.
    """
    rates = np.array([cell.value for cell in cells])
    logits = special.logit((trials * rates + 0.5) / (trials + 1))
    factors = ([cell.subject for cell in cells], [cell.task for cell in cells])
    design = np.hstack([np.array(names)[:, None] == np.unique(names) for names in factors]) * 1.0
    predictions = {}
    for index, cell in enumerate(cells):
        others = np.arange(len(cells)) != index
        effects = np.linalg.lstsq(design[others], logits[others])[0]
        predictions[cell.id] = float(special.expit(design[index] @ effects))
    return predictions
