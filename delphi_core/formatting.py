"""How numbers are written, so that every command, figure and page agrees."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal

PROBABILITY = "probability"
MISSING = "–"
# Values that agree this far differ by rounding alone.
_MOST_DIGITS = 12


def number(value: float | None, digits: int = 3) -> str:
    """Write `digits` significant digits, and all digits before the point: 1e-06, 0.0123, 48,200."""
    if value is None:
        return MISSING
    if 10**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{_enough(digits, value)}g}"


def _enough(digits: int, value: float) -> int:
    """A near-certainty must not round to 1, as a rare event must not round to 0."""
    return max(digits, math.ceil(-math.log10(1 - value)) + 1) if 0.99 < value < 1 else digits


def rounded(value: float | None, digits: int = 3) -> str:
    """Write a simulated figure, whose further digits are noise: 10,075,039 as 10,100,000."""
    if value is None or abs(value) < 1:
        return number(value, digits)
    return number(float(f"{value:.{digits}g}"), digits)


def apart(values: Sequence[float], write: Callable[[float, int], str] = rounded) -> list[str]:
    """Write values with the fewest digits, from three, that keep different ones different."""
    wanted = len({write(value, _MOST_DIGITS) for value in values})
    tries = ([write(value, digits) for value in values] for digits in range(3, _MOST_DIGITS + 1))
    return next(texts for texts in tries if len(set(texts)) >= wanted)


def to_error(value: float, error: float) -> str:
    """Write a mean down to the second digit of its standard error: 10,075,000 for ± 72,006."""
    if not (value and error):
        return number(value, 6)
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return rounded(value, min(max(digits, 1), _MOST_DIGITS))


def with_error(value: float, error: float) -> str:
    return to_error(value, error) + (f" ± {rounded(error, 2)}" if error else "")


def signed(value: float | None) -> str:
    return f"+{number(value)}" if value is not None and value > 0 else number(value)


def percent(share: float | None, digits: int = 3) -> str:
    """Write a fraction as 0.0001%, 12.3% or 99.999%."""
    return MISSING if share is None else f"{number(100 * share, _enough(digits, share))}%"


def correlation(value: float | None) -> str:
    return MISSING if value is None else f"{round(value, 2) + 0.0:.2f}"


def distribution(family: str, parameters: Mapping[str, float]) -> str:
    """Write a fit with enough digits to copy into another tool: beta(a=2.5, b=10.1235)."""
    return f"{family}({', '.join(f'{name}={value:.6g}' for name, value in parameters.items())})"


def amount(value: float | None, unit: str) -> str:
    """Write a value with its unit. A probability is a bare fraction."""
    return number(value) if value is None or unit == PROBABILITY else f"{number(value)} {unit}"


def interval(low: float | None, high: float | None) -> str:
    """Write both ends, with the digits that tell them apart: 49.96 to 50.04."""
    return MISSING if low is None or high is None else " to ".join(apart([low, high], number))


def dollars(value: float | None) -> str:
    """Write a model cost. An unknown cost is never shown as zero."""
    if value is None:
        return "unknown"
    return f"${Decimal(f'{value:.2g}'):f}" if 0 < value < 0.1 else f"${value:,.2f}"


def count(how_many: int, noun: str, plural: str | None = None) -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def abridged(items: Sequence[str], most: int) -> list[str]:
    """The first `most` items, and then "and 3 more" for any that are left out."""
    if len(items) <= most:
        return list(items)
    return [*items[:most], f"and {len(items) - most:,} more"]


def moment(when: datetime) -> str:
    """Write a time to the second. Stored times are in UTC."""
    return f"{when:%Y-%m-%d %H:%M:%S %Z}".strip()


def panel_title(name: str | None) -> str:
    return f"the panel {name}" if name else "the default panel"
