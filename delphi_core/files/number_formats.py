"""Shows a workbook's numbers and dates as their formats do."""

import io
import re
from collections.abc import Iterable
from datetime import datetime

from delphi_core.files.cells import MONTHS
from delphi_core.files.workbook import Cell

# A stored value and its number format.
Formatted = tuple[Cell, str]

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]{8,}")
# openpyxl spells the built-in accounting format without the semicolons between its sections.
_ACCOUNTING = ('_("$"* #,##0.00_)_("$"* \\(', '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)')


def is_percentage(format: str) -> bool:
    """A quoted or escaped `%` is only a label, and does not multiply by 100."""
    return "%" in _LITERAL.sub("", format)


def as_shown(cells: Iterable[Formatted]) -> dict[Formatted, str]:
    """The text of each number and date. Other cells are left out."""
    distinct = set(cells)
    numbers = [(value, format) for value, format in distinct if not isinstance(value, str)]
    return dict(zip(numbers, _numbers(numbers), strict=True)) | {
        (value, format): _moment(datetime.fromisoformat(value), format)
        for value, format in distinct
        if isinstance(value, str) and _MOMENT.fullmatch(value)
    }


def _numbers(numbers: list[tuple[float, str]]) -> list[str]:
    """anydoc applies formats only to a workbook, so it is handed one with a number in each row."""
    if not numbers:
        return []
    import anydoc
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        styles = {
            format: book.add_format(
                {"num_format": _ACCOUNTING[1] if format.startswith(_ACCOUNTING[0]) else format}
            )
            for format in {format for _, format in numbers}
        }
        sheet = book.add_worksheet()
        for row, (value, format) in enumerate(numbers):
            # The first cell keeps the row, should its format show nothing.
            sheet.write_string(row, 0, "-")
            sheet.write_number(row, 1, value, styles[format])
    [table] = [
        block.table for block in anydoc.to_document(content.getvalue()).blocks if block.table
    ]
    return [
        "".join(
            inline.text or ""
            for slot in row[1:]
            for block in (slot.cell.blocks if slot.cell else ())
            for inline in block.content or ()
        ).strip()
        for row in table.grid
    ]


def _moment(moment: datetime, format: str) -> str:
    """A date in digits alone is written year first, since a reader could take 01/02 either way."""
    section = format.split(";")[0]
    codes = _LITERAL.sub(" ", section).lower()
    time = f"{moment:%H:%M:%S}" if "s" in codes else f"{moment:%H:%M}"
    if not re.search("[dy]|mmm", codes):
        return time
    month = MONTHS[moment.month - 1].capitalize()
    fields = {
        "yyyy": f"{moment.year}",
        "yy": f"{moment:%y}",
        "mmmm": month,
        "mmm": month[:3],
        "dd": f"{moment:%d}",
        "d": f"{moment.day}",
    }
    if "mmm" in codes and set(re.findall("[a-z]+", codes)) <= fields.keys():
        plain = re.sub(r'\[[^\]]*\]|["\\]', "", section)
        return re.sub("[A-Za-z]+", lambda code: fields.get(code[0].lower(), code[0]), plain)
    return f"{moment:%Y-%m-%d} {time}" if "h" in codes else f"{moment:%Y-%m-%d}"
