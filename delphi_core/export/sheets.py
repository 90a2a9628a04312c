"""Writes rows as CSV or XLSX. Numbers keep every bit, and text never becomes a formula."""

import csv
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from delphi_core.errors import DelphiError

MAX_CELL_CHARACTERS = 32_767
MAX_SHEET_ROWS = 1_048_576
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_WIDEST_COLUMN = 60


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    # Columns that `read_table` must find unchanged.
    read_back: Collection[str] = ()
    # A form wraps its text, and shades the empty cells in these columns of its first rows.
    to_fill: Collection[str] = ()
    rows_to_fill: int = 0
    # Excel's number formats, by row and column from 0. A date with one is written as a date.
    formats: Mapping[tuple[int, int], str] = field(default_factory=dict)


def _plain(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False) if value else None
    return value.isoformat() if isinstance(value, date) else value


def write_csv(path: Path, sheet: Sheet, encoding: str = "utf-8") -> None:
    def cell(column: str, value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
            # Either mark keeps it text, but only a space is dropped when the table is read.
            return (" " if column in sheet.read_back else "'") + value
        return value

    with path.open("w", encoding=encoding, newline="") as file:
        # Quoted, so that a spreadsheet which splits at semicolons finds no new cell in a text.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for row in (sheet.columns, *sheet.rows):
            cells = zip(sheet.columns, map(_plain, row), strict=True)
            writer.writerow([cell(*named) for named in cells])


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


def _require_fit(sheet: Sheet, rows: Sequence[Sequence[Any]]) -> None:
    if len(rows) >= MAX_SHEET_ROWS:
        raise DelphiError(
            f"{len(rows):,} rows and a header are over Excel's limit of {MAX_SHEET_ROWS:,}. "
            "Write CSV instead."
        )
    for position, row in enumerate(rows, start=2):
        for column, value in zip(sheet.columns, row, strict=True):
            # Excel counts in UTF-16, where an emoji is two.
            length = len(value.encode("utf-16-le")) // 2 if isinstance(value, str) else 0
            if length > MAX_CELL_CHARACTERS:
                raise DelphiError(
                    f"row {position}, column {column}: {length:,} characters are over Excel's "
                    f"limit of {MAX_CELL_CHARACTERS:,} for a cell. Write CSV instead."
                )


def write_xlsx(path: Path, *sheets: Sheet) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path) as workbook:
        for sheet in sheets:
            _add_sheet(workbook, sheet)


def _add_sheet(workbook: Any, sheet: Sheet) -> None:
    rows = [[_plain(value) for value in row] for row in sheet.rows]
    _require_fit(sheet, rows)
    page = workbook.add_worksheet(sheet.name)
    bold = workbook.add_format({"bold": True, "bottom": 1})
    usual = workbook.add_format({"valign": "top", "text_wrap": bool(sheet.to_fill)})
    shaded = workbook.add_format(
        {"valign": "top", "text_wrap": True, "bg_color": "#FFF6D6", "border": 4}
    )
    styles = {
        format: workbook.add_format({"valign": "top", "num_format": format})
        for format in set(sheet.formats.values())
    }
    page.freeze_panes(1, 0)
    for index, column in enumerate(sheet.columns):
        write_cell(page, 0, index, column, bold)
        is_asked = column in sheet.to_fill
        for place, row in enumerate(rows):
            if format := sheet.formats.get((place, index)):
                write_cell(page, place + 1, index, sheet.rows[place][index], styles[format])
            else:
                is_open = is_asked and place < sheet.rows_to_fill and not row[index]
                write_cell(page, place + 1, index, row[index], shaded if is_open else usual)
        longest = max(len(str(text or "")) for text in (column, *(r[index] for r in rows)))
        least = 40 if is_asked and column == "rationale" else 10
        page.set_column(index, index, min(max(longest + 2, least), _WIDEST_COLUMN))


def write_cell(page: Any, row: int, column: int, value: Any, style: Any) -> None:
    if value is None or value == "":
        page.write_blank(row, column, None, style)
    elif isinstance(value, date):
        page.write_datetime(row, column, value, style)
    elif isinstance(value, bool):
        page.write_boolean(row, column, value, style)
    elif not isinstance(value, str):
        page.write_number(row, column, _Exact(value) if isinstance(value, float) else value, style)
    elif value.startswith("<r>") and value.endswith("</r>"):
        # XlsxWriter would take this for its own XML, and copy it into the file unescaped.
        page.write_rich_string(row, column, value[:1], value[1:2], value[2:], style)
    else:
        page.write_string(row, column, value, style)
