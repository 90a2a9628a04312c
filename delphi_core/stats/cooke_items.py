"""The classical model's view of questions: intrinsic ranges, information and pooled quantiles."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from delphi_core.formatting import count
from delphi_core.stats.distribution import Floats

OVERSHOOT = 0.1
ROUNDING = 1e-12


@dataclass(frozen=True)
class Item:
    """A question with each expert's values at the panel's levels. A seed has a realization.

    NaN stands for a percentile that the expert left out.
    """

    name: str
    answers: Mapping[str, Sequence[float]]
    log_scale: bool = False
    realization: float | None = None

    @cached_property
    def takes_logarithms(self) -> bool:
        values = [value for answer in self.answers.values() for value in answer]
        if self.realization is not None:
            values.append(self.realization)
        return self.log_scale and not any(value <= 0 for value in values)


def caveats(items: Sequence[Item]) -> list[str]:
    """A sentence for each kind of answer that the model cannot take as it stands."""
    answers = [
        (f"{expert} on {item.name}", answer)
        for item in items
        for expert, answer in item.answers.items()
    ]
    kinds = {
        ("answer", "with tied percentiles, counted for calibration but not for information"): [
            who for who, answer in answers if any(low == high for low, high in pairwise(answer))
        ],
        ("answer", "with a percentile missing, counted as not given"): [
            who for who, answer in answers if any(map(math.isnan, answer))
        ],
        ("log-scale question", "with a value of 0 or less, taken on a linear scale"): [
            item.name for item in items if item.log_scale and not item.takes_logarithms
        ],
    }
    return [
        f"{count(len(cases), noun)} {what}: {', '.join(cases[:3])}{', …' if cases[3:] else ''}."
        for (noun, what), cases in kinds.items()
        if cases
    ]


class ItemArrays:
    """Items on their background scales. Arrays are indexed [item, expert, level]."""

    def __init__(self, items: Sequence[Item], experts: Sequence[str], levels: Sequence[float]):
        self.levels = np.array(levels, dtype=float)
        self.bin_masses = np.diff([0.0, *levels, 1.0])
        blank = [np.nan] * len(levels)
        values = np.array(
            [[item.answers.get(expert, blank) for expert in experts] for item in items], dtype=float
        )
        realizations = np.array([item.realization for item in items], dtype=float)
        logged = [item.takes_logarithms for item in items]
        values[logged], realizations[logged] = np.log(values[logged]), np.log(realizations[logged])
        self.realizations = realizations

        # Partial answers widen the range, and then count as not given.
        stated = np.column_stack([values.reshape(len(items), -1), realizations])
        least, greatest = np.fmin.reduce(stated, axis=1), np.fmax.reduce(stated, axis=1)
        margin = OVERSHOOT * (greatest - least)
        self.lower, self.upper = least - margin, greatest + margin
        self.answered = ~np.isnan(values).any(axis=2)
        self.values = np.where(self.answered[..., None], values, np.nan)

    def _knots(self, values: Floats) -> Floats:
        knots = np.empty((*values.shape[:2], values.shape[2] + 2))
        knots[..., 0], knots[..., -1] = self.lower[:, None], self.upper[:, None]
        knots[..., 1:-1] = values
        return knots

    def information(self, values: Floats) -> Floats:
        """I = Σ pⱼ ln(pⱼ / rⱼ), where rⱼ is the share of the intrinsic range that bin j covers.

        NaN for a missing answer, and for tied percentiles, whose information would be infinite.
        A lone answer 0, 5, 10 has the range −1 to 11, so I = 0.1 ln 0.6 + 0.9 ln 1.08 = 0.018.
        """
        widths = np.diff(self._knots(values), axis=2)
        shares = np.where(widths > 0, widths, np.nan) / (self.upper - self.lower)[:, None, None]
        information: Floats = (self.bin_masses * np.log(self.bin_masses / shares)).sum(axis=2)
        return np.maximum(information, 0.0)

    def hits(self, values: Floats, rounding: float = 0.0) -> Floats:
        """1 at [item, expert, bin] for the realization's bin. At a quantile, the bin below it."""
        outcomes = self.realizations - rounding * (self.upper - self.lower)
        bins = (values < outcomes[:, None, None]).sum(axis=2, keepdims=True)
        given = ~np.isnan(values[..., :1])
        hits: Floats = ((bins == np.arange(len(self.bin_masses))) & given).astype(float)
        return hits

    @cached_property
    def _grid_and_cdfs(self) -> tuple[Floats, Floats]:
        """Every expert's knots in order, and each expert's piecewise linear CDF at all of them.

        Equal knots stay separate points of the grid, so a point mass is a step between them.
        """
        items, experts, levels = self.values.shape
        values = np.where(self.answered[..., None], self.values, self.lower[:, None, None])
        order = np.argsort(values.reshape(items, -1), axis=1, kind="stable")
        grid = np.take_along_axis(values.reshape(items, -1), order, axis=1)
        passed = np.cumsum(order[:, None, :] // levels == np.arange(experts)[:, None], axis=2)
        knots = self._knots(values)
        start = np.take_along_axis(knots, passed, axis=2)
        width = np.take_along_axis(knots, passed + 1, axis=2) - start
        progress = (grid[:, None, :] - start) / np.where(width > 0, width, 1.0)
        cdfs = np.append(0.0, self.levels)[passed] + progress * self.bin_masses[passed]
        return grid, cdfs

    def pooled_quantiles(self, weights: Floats) -> Floats:
        """The quantiles of Σ wₑFₑ / Σ wₑ, as one more expert; NaN where no one has weight."""
        grid, cdfs = self._grid_and_cdfs
        totals = weights.sum(axis=1, keepdims=True)
        pooled = ((weights / np.where(totals > 0, totals, np.nan))[:, None, :] @ cdfs)[:, 0, :]
        # Each pooled quantile lies between the experts' own, so the grid needs no end points.
        after = (pooled[:, None, :] < self.levels[:, None] - ROUNDING).sum(axis=2)
        before = np.maximum(after - 1, 0)
        rows = np.arange(len(grid))[:, None]
        excess = pooled[rows, after] - self.levels
        rise = pooled[rows, after] - pooled[rows, before]
        step_back = np.where(excess <= ROUNDING, 0.0, excess) / np.where(rise > 0, rise, 1.0)
        quantiles: Floats = grid[rows, after] - step_back * (grid[rows, after] - grid[rows, before])
        return quantiles[:, None, :]
