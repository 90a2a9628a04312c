"""Whether a change to a question moved a panel's estimate by more than its own noise."""

import math
import statistics
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from scipy import special

ALPHA = 0.05
POWER = 0.8
# Spread below this share of the estimates is rounding, as when equal answers are pooled anew.
_ROUNDING = 1e-12

Direction = Literal["higher", "lower"]
EffectVerdict = Literal[
    "load-bearing",
    "wrong direction",
    "no detectable effect",
    "noise not measurable",
    "no result",
    "not finished",
]
Arm = TypeVar("Arm", bound=Hashable)


@dataclass(frozen=True)
class Effect:
    """All amounts are in the quantity's unit. What could not be measured is None."""

    quantity: str
    change: str
    baseline: float | None
    # The mean with the change, less the mean without it.
    shift: float | None
    # The standard deviation of one panel run.
    noise: float | None
    load_bearing: bool | None
    verdict: EffectVerdict
    # After Holm's correction.
    p_value: float | None
    # The smallest shift that would be found four times in five.
    detectable: float | None
    expected: Direction | None
    wrong_direction: bool | None

    @property
    def finding(self) -> str:
        """The verdict for a reader, with a wrong direction shown even where it is untested."""
        if self.wrong_direction:
            untested = ", noise not measurable" if self.load_bearing is None else ""
            return f"wrong direction (expected {self.expected}){untested}"
        if self.expected and self.load_bearing:
            return f"{self.verdict}, {self.expected} as expected"
        return self.verdict


def holm(p_values: Sequence[float]) -> list[float]:
    """The i-th least of m p-values times m − i + 1, kept in order (Holm 1979).

    0.01, 0.04 and 0.03 become 0.03, 0.06 and 0.06.
    """
    adjusted, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = floor
    return adjusted


def pooled_noise(arms: Sequence[Sequence[float]]) -> tuple[float | None, int]:
    """s = √(Σ (nᵢ − 1) sᵢ² / Σ (nᵢ − 1)) and its degrees of freedom; None if nothing varies.

    Arms 1, 2, 3 and 10, 12, 14 give 1.58 on 4 degrees of freedom.
    """
    repeated = [arm for arm in arms if len(arm) > 1]
    freedom = sum(len(arm) - 1 for arm in repeated)
    if all(max(arm) - min(arm) <= _ROUNDING * max(map(abs, arm)) for arm in repeated):
        return None, freedom
    squares = math.fsum((len(arm) - 1) * statistics.variance(arm) for arm in repeated)
    return math.sqrt(squares / freedom), freedom


def quantity_effects(
    quantity: str,
    arms: Mapping[Arm, Sequence[float]],
    changes: Mapping[str, tuple[Arm, Arm]],
    expected: Mapping[str, Direction] | None = None,
) -> list[Effect]:
    """Test each change, given as its control arm and its changed arm of whole panel runs.

    t = shift / (s · √(1/n₁ + 1/n₂)), two-sided, with s pooled over all the quantity's arms. Holm's
    correction over its m distinct comparisons keeps the chance of any false alarm for this quantity
    at 5%. The detectable shift is (t₁₋₀.₀₂₅/ₘ + t₀.₈) times that standard error. Arms 1, 2, 3 and
    10, 12, 14 give t = 7.75 and p = 0.0015, and could detect 4.8.
    """
    noise, freedom = pooled_noise(list(arms.values()))
    means = {arm: statistics.fmean(values) for arm, values in arms.items() if values}
    shifts = {
        (control, changed): means[changed] - means[control]
        for control, changed in changes.values()
        if control in means and changed in means
    }
    errors = {
        pair: noise * math.sqrt(sum(1 / len(arms[arm]) for arm in pair))
        for pair in shifts
        if noise is not None
    }
    raw = [2 * float(special.stdtr(freedom, -abs(shifts[pair]) / errors[pair])) for pair in errors]
    p_values = dict(zip(errors, holm(raw), strict=True))
    effects = []
    for change, pair in changes.items():
        shift, p_value, direction = (
            shifts.get(pair),
            p_values.get(pair),
            (expected or {}).get(change),
        )
        found = None if p_value is None else p_value <= ALPHA
        wrong = None
        if direction is not None and shift is not None:
            # A step the wrong way that noise explains is not held against the panel.
            moved = abs(shift) > _ROUNDING * abs(means[pair[0]]) if found is None else found
            wrong = moved and (shift > 0) != (direction == "higher")
        effects.append(
            Effect(
                quantity=quantity,
                change=change,
                baseline=means.get(pair[0]),
                shift=shift,
                noise=noise,
                load_bearing=found,
                verdict=_verdict(shift, found, wrong),
                p_value=p_value,
                detectable=errors[pair] * _reach(freedom, len(errors)) if pair in errors else None,
                expected=direction,
                wrong_direction=wrong,
            )
        )
    return effects


def _reach(freedom: int, tests: int) -> float:
    return float(special.stdtrit(freedom, 1 - ALPHA / 2 / tests) + special.stdtrit(freedom, POWER))


def _verdict(shift: float | None, found: bool | None, wrong: bool | None) -> EffectVerdict:
    if shift is None:
        return "no result"
    if found is None:
        return "noise not measurable"
    if wrong:
        return "wrong direction"
    return "load-bearing" if found else "no detectable effect"
