"""The dossier's plot of an exceedance curve. Places are percentages of its width and height."""

import math
from dataclasses import dataclass

from delphi_core.formatting import percent
from delphi_core.report.axis import Axis, axis_for
from delphi_core.risk.risk_result import AppetiteCheck, Output

_MOST_LEVELS = 5


@dataclass(frozen=True)
class ExceedancePlot:
    axis: Axis
    # A falling staircase.
    path: str
    # The places and labels of chances, which are spaced by their logarithm to show the tail.
    levels: list[tuple[float, str]]
    # The corner of the region that is outside appetite.
    appetite: tuple[float, float] | None


def exceedance_plot(output: Output, appetite: AppetiteCheck | None) -> ExceedancePlot | None:
    points = [(point.value, point.probability) for point in output.exceedance]
    if len(points) < 2:
        return None
    shown = [*points, (appetite.loss, appetite.chance)] if appetite else points
    axis = axis_for([value for value, _ in shown], "log")
    decades = math.ceil(-math.log10(min([0.1, *(chance for _, chance in shown if chance)])))

    def depth(chance: float) -> float:
        return round(-100 * math.log10(chance) / decades, 1) if chance else 100

    steps = "".join(f"H{axis.place(value):g}V{depth(chance) + 0.0:g}" for value, chance in points)
    chances = [10.0**-n for n in range(0, decades + 1, math.ceil(decades / _MOST_LEVELS))]
    return ExceedancePlot(
        axis,
        f"M0 0{steps}",
        [(abs(depth(chance)), percent(chance)) for chance in chances],
        (axis.place(appetite.loss), abs(depth(appetite.chance))) if appetite else None,
    )
