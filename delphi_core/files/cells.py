"""Reads a number or a date from a cell's text. A `ValueError` names what is wrong or ambiguous."""

import math
import re
import unicodedata
from datetime import date
from typing import Literal

DecimalMark = Literal[".", ","]

_NUMBER = re.compile(r"([+-]?)([0-9.,][0-9.,' ]*)(?:[eE]([+-]?[0-9]{1,4}))? ?(%?)")
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_SPELLINGS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:[,' ][0-9]{3})+)(?:\.[0-9]*)?|\.[0-9]+"),
    ",": re.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+)(?:,[0-9]+)?|,[0-9]+"),
}
_LONGEST_NUMBER = 400

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME_OF_DAY = re.compile(r"[ t][0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?z?$")
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})")
_DAY_THEN_NAME = re.compile(r"(?P<day>[0-9]{1,2})\.?[ -](?P<month>[a-z]{3,9})\.?[ -]([0-9]{4})")
_NAME_THEN_DAY = re.compile(r"(?P<month>[a-z]{3,9})\.? (?P<day>[0-9]{1,2}),? ([0-9]{4})")


def quoted(text: str) -> str:
    """A cell's text for a message, cut to a length that keeps the message readable."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def _number_parts(text: str) -> tuple[str, str, int, bool] | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    # NFKC turns full-width digits and no-break spaces into plain ones, but also 10² into 102.
    if not text.isascii():
        if any(unicodedata.category(character) == "No" for character in text):
            return None
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    sign, digits, exponent, percent = match.groups()
    return sign, digits.rstrip(), int(exponent or 0), bool(percent)


def _marks_that_fit(digits: str) -> list[DecimalMark]:
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(digits)]


def looks_numeric(text: str) -> bool:
    return _number_parts(text) is not None


def decimal_mark_shown(text: str) -> DecimalMark | None:
    """The decimal mark that a cell proves: a comma for `0,25` and `1.250.000`, none for `1.250`."""
    parts = _number_parts(text)
    marks = _marks_that_fit(parts[1]) if parts else []
    return marks[0] if len(marks) == 1 else None


def parse_number(text: str, *, points_may_group: bool, percent_allowed: bool) -> float:
    """Read `0.25`, `0,25`, `25%`, `1e-6`, `1,250.5`, `1.250,5` or `1 250`."""
    parts = _number_parts(text)
    marks = _marks_that_fit(parts[1]) if parts else []
    if not parts or not marks:
        raise ValueError(f"{quoted(text)} is not a number")
    sign, digits, exponent, percent = parts
    either_way = _EITHER_WAY.fullmatch(digits)
    mark = either_way[1] if either_way else marks[0]
    if either_way and not exponent and (mark == "," or points_may_group):
        whole, fraction = digits.split(mark)
        decimal = digits + "0" if fraction[-1] != "0" else digits[:-1]
        raise ValueError(
            f"{quoted(text)} is ambiguous: its {mark!r} may mark thousands or decimals. "
            f"Write {sign}{whole}{fraction} or {sign}{decimal}"
        )
    plain = re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".")
    # Shifting the exponent makes 7% the very float that 0.07 is; dividing by 100 would not.
    value = float(f"{sign}{plain}e{exponent - 2 * percent}")
    if math.isinf(value) or (value == 0 and plain.strip("0.")):
        raise ValueError(f"{quoted(text)} is too large or too small to compute with")
    if percent and not percent_allowed:
        raise ValueError(
            f"{quoted(text)} is ambiguous, as this is not a probability. "
            f"Write {value * 100:.15g} or {value:.15g}, whichever it is in the quantity's unit"
        )
    return value + 0.0


def day_first_shown(text: str) -> bool | None:
    """The order that a cell proves: true for `31/01/2027`, and none for `01/02/2027`."""
    match = _YEAR_LAST.match(text)
    if not match or match[2] == "." or (int(match[1]) > 12) == (int(match[3]) > 12):
        return None
    return int(match[1]) > 12


def parse_date(text: str, day_first: bool | None = None) -> date:
    """Read `2027-01-31`, `31.01.2027`, `31/01/2027`, `1/31/2027`, `31 Jan 2027` and the like."""
    year, month, day = _date_parts(text, day_first)
    try:
        return date(year, month, day)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a day of the calendar") from None


def _date_parts(text: str, day_first: bool | None) -> tuple[int, int, int]:
    plain = _TIME_OF_DAY.sub("", " ".join(text.casefold().split()))
    if match := _YEAR_FIRST.fullmatch(plain):
        return int(match[1]), int(match[2]), int(match[3])
    if match := _YEAR_LAST.fullmatch(plain):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        # Dates with dots put the day first wherever they are in use.
        if match[2] == "." or first > 12 or first == second or (day_first and second <= 12):
            return year, second, first
        if second > 12 or day_first is False:
            return year, first, second
        raise ValueError(
            f"{quoted(text)} is ambiguous: the day or the month may come first. "
            f"Write {year}-{second:02}-{first:02} or {year}-{first:02}-{second:02}"
        )
    if match := _DAY_THEN_NAME.fullmatch(plain) or _NAME_THEN_DAY.fullmatch(plain):
        for month, name in enumerate(MONTHS, start=1):
            if name.startswith(match["month"]):
                return int(match[3]), month, int(match["day"])
    raise ValueError(f"{quoted(text)} is not a date. Write it like 2027-01-31")
