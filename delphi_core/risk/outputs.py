"""Describes one output's draws."""

import math

import numpy as np

from delphi_core.risk.risk_result import Exceedance, Label, Output
from delphi_core.stats.distribution import Floats

# The curve ends where fewer draws than this lie beyond it.
_TAIL_DRAWS = 10


def standard_error(values: Floats) -> float:
    """s / √n: 0.577 for 1, 2, 3."""
    return float(np.std(values, ddof=1) / math.sqrt(len(values))) if np.ptp(values) else 0.0


def summarise(name: str, values: Floats, label: Label) -> Output:
    """Percentiles are values that were drawn, so a count's percentiles are whole."""
    if not np.ptp(values):
        only = float(values[0])
        return Output(name, only, only, only, only, only, 0.0, label, ())
    ordered = np.sort(values)

    def at(levels: Floats) -> Floats:
        return ordered[np.maximum(np.ceil(levels * len(ordered)).astype(np.intp) - 1, 0)]

    p05, p50, p95, p99 = at(np.array([0.05, 0.5, 0.95, 0.99])).tolist()
    tail = 1 - np.geomspace(0.3, _TAIL_DRAWS / len(ordered), 130)
    thresholds = np.unique(at(np.concatenate([np.linspace(0, 0.69, 70), tail])))
    beyond = len(ordered) - np.searchsorted(ordered, thresholds, side="right")
    curve = tuple(map(Exceedance, thresholds.tolist(), (beyond / len(ordered)).tolist()))
    mean = float(np.mean(values))
    return Output(name, mean, p05, p50, p95, p99, standard_error(values), label, curve)
