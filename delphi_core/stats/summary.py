"""The numbers that sum up a panel's answer."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Numbers:
    """`ci_low` to `ci_high` is disagreement; `p05` to `p95`, uncertainty about the quantity."""

    estimate: float
    ci_low: float | None
    ci_high: float | None
    p05: float
    p50: float
    p95: float


UNCERTAINTY = "the panel gives the true value 9 chances in 10 of lying here; quote this range"
DISAGREEMENT = "how far the experts differ (the 95% interval of their mean); not an error bar"
NUMBERS = tuple(field.name for field in fields(Numbers))


def differ_threefold(estimate: float, median: float) -> bool:
    """Whether an estimate is so far from the pool's median that one expert must be carrying it."""
    smaller, larger = sorted((abs(estimate), abs(median)))
    return larger > 0 and larger >= 3 * smaller


def move_factor(old: float, new: float) -> float:
    """By what factor a value moved, either way. From or through zero, it is infinite."""
    if old == new:
        return 1.0
    return max(old / new, new / old) if min(old, new) > 0 or max(old, new) < 0 else float("inf")


def moved_by_factor(old: float, new: float, factor: float) -> bool:
    """Whether max(new / old, old / new) ≥ `factor`. Leaving zero or changing sign always counts."""
    return old != new and move_factor(old, new) >= factor
