"""The one rule by which a unit, a scale and bounds, as written, give a quantity's support."""

import math
import re
from collections.abc import Callable, Sequence

from delphi_core.errors import BadInput
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, one_value
from delphi_core.formatting import PROBABILITY
from delphi_core.stats.support import Scale, Support

# Makes the error for a key or a column, with its file and place.
Blame = Callable[[str, str], BadInput]

# `uni` is what the classical model's own programs call a linear scale.
_SCALES: dict[str, Scale] = {"linear": "linear", "uni": "linear", "log": "log", "logit": "logit"}


def is_probability(unit: str | None) -> bool:
    return not unit or unit.casefold() == PROBABILITY


def is_percent(unit: str | None) -> bool:
    """`%`, `percent`, `% of revenue`, `percentage points` and the like."""
    return re.search(r"%|\bper ?cent|\bpct\b", unit or "", re.IGNORECASE) is not None


def number_in(row: Row, column: str, unit: str | None) -> float | None:
    """A cell as a number in `unit`: one that shows 20% is 0.2 as a probability, and 20 in %."""
    return row.number(column, probability=is_probability(unit), in_percent=is_percent(unit))


def standard_unit(unit: str | None) -> str:
    return PROBABILITY if is_probability(unit) else str(unit)


def out_of_bounds(value: float, support: Support, unit: str | None) -> str:
    hint = "" if unit else ". With no unit, a quantity is a probability"
    return f"{value:.15g} is out of bounds: {support.describe()}{hint}"


def support_of(
    unit: str | None, scale: Scale | None, lower: float | None, upper: float | None, blame: Blame
) -> Support:
    """A bound that is not given is as wide as the unit and the scale allow."""
    if is_probability(unit):
        widest = Support(0.0, 1.0, scale or "logit")
    elif scale == "logit":
        raise blame("scale", "logit is for probabilities; use linear or log")
    else:
        widest = Support(0.0 if scale == "log" else -math.inf, math.inf, scale or "linear")
    for key, bound in (("min", lower), ("max", upper)):
        if bound is not None and bound not in widest:
            raise blame(key, out_of_bounds(bound, widest, unit))
    support = Support(
        widest.lower if lower is None else lower,
        widest.upper if upper is None else upper,
        widest.scale,
    )
    if support.lower >= support.upper:
        raise blame("min" if upper is None else "max", "min must be below max")
    return support


def unit_and_support(rows: Sequence[Row]) -> tuple[str, Support]:
    """From the columns `unit`, `scale`, `min` and `max`, which need filling on only one row.

    Rows whose units disagree are for the caller to refuse.
    """

    def first_with(column: str) -> Row:
        return next((row for row in rows if row.text(column)), rows[0])

    unit = first_with("unit").text("unit")

    def bound(row: Row, column: str) -> float | None:
        return number_in(row, column, unit)

    return standard_unit(unit), support_of(
        unit,
        one_value(rows, "scale", _scale),
        one_value(rows, "min", bound),
        one_value(rows, "max", bound),
        lambda column, cause: first_with(column).error(column, cause),
    )


def _scale(row: Row, column: str) -> Scale | None:
    text = row.text(column)
    if text and text.casefold() not in _SCALES:
        raise row.error(column, f"a scale is linear or log, not {quoted(text)}")
    return _SCALES.get(text.casefold())
