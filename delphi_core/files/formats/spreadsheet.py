"""Reads a workbook or a CSV file as evidence."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.files.cells import decimal_mark_shown, looks_numeric
from delphi_core.files.document import Document, Part, numbered, pipe_table, unread_pictures
from delphi_core.files.number_formats import as_shown
from delphi_core.files.tables import cell_text, header_index, split_text
from delphi_core.files.text import unpacked
from delphi_core.files.workbook import UNCALCULATED, UNCALCULATED_CELL, Worksheet, read_sheets

# A smaller picture is taken for a logo.
LOGO_BYTES = 30_000
# `0,25` and `1.200,5` can be nothing else. `80,8080` may be two ports.
_SURELY_DECIMAL = re.compile(r"[+-]?(0|[0-9]{1,3}([.' \xa0][0-9]{3})+),[0-9]+ ?%?|.*,[0-9]+ ?%")


def read_workbook(path: Path, content: bytes, only: str | None) -> Document:
    sheets, hidden_sheets = read_sheets(path, content, only)
    hidden = [f"the sheet {name}" for name in hidden_sheets]
    hidden += [what for sheet in sheets for what in _hidden(sheet)]
    warnings = []
    if hidden:
        warnings.append(f"what is hidden is not read: {'; '.join(hidden)}. Unhide what matters")
    archive = unpacked(path, content)
    if any(
        m.filename.startswith("xl/media/") and m.file_size > LOGO_BYTES for m in archive.infolist()
    ):
        warnings.append(unread_pictures("in it"))
    drawings = [name for name in archive.namelist() if re.fullmatch(r"xl/drawings/\w+\.xml", name)]
    if any(b"<a:t>" in archive.read(name) for name in drawings):
        warnings.append("its text boxes are not read. If they matter, put their text in cells")
    parts = (Part(f"sheet {sheet.name}", _sheet_text(path, sheet)) for sheet in sheets)
    return Document(tuple(parts), tuple(warnings))


def _hidden(sheet: Worksheet) -> Iterator[str]:
    filled = [
        (r, c) for r, row in enumerate(sheet.rows) for c, cell in enumerate(row) if cell != ""
    ]
    if rows := {row + 1 for row, _ in filled if row in sheet.hidden_rows}:
        yield f"{numbered('row', rows)} of {sheet.name}"
    if columns := {column + 1 for _, column in filled if column in sheet.hidden_columns}:
        yield f"{numbered('column', columns)} of {sheet.name}"


def _sheet_text(path: Path, sheet: Worksheet) -> str:
    from openpyxl.utils import get_column_letter

    header = header_index(sheet.rows, ())
    if header is None:
        return ""
    width = len(sheet.rows[0])
    sources = [
        [sheet.source(row, c, header - 1) for c in range(width) if c not in sheet.hidden_columns]
        for row in range(len(sheet.rows))
    ]
    formatted = {
        (row, column): (sheet.rows[row][column], format)
        for (row, column), format in sheet.formats.items()
        if row < len(sheet.rows) and column < width
    }
    shown = as_shown(formatted.values())

    def text(row: int, column: int) -> str:
        value = sheet.rows[row][column]
        if value == UNCALCULATED_CELL:
            cell = f"{get_column_letter(column + 1)}{row + 1}"
            raise BadInput(f"{path}, sheet {sheet.name}, cell {cell}: {UNCALCULATED}.")
        # A spreadsheet shows 15 digits at most, which hides the residue of its arithmetic.
        plain = cell_text(value) if isinstance(value, str) else f"{value:.15g}"
        words = shown.get(formatted.get((row, column), ("", "")), plain)
        comment = sheet.comments.get((row, column))
        return f"{words} [Comment: {comment}]" if comment else words

    rows = {
        number: cells
        for number, row in enumerate(sources)
        if number not in sheet.hidden_rows and any(cells := [text(*source) for source in row])
    }
    titles = [" | ".join(filter(None, cells)) for number, cells in rows.items() if number < header]
    body = [cells for number, cells in rows.items() if number >= header]
    columns = [column for column in zip(*body, strict=True) if any(column)]
    return "\n\n".join([*titles, pipe_table(list(zip(*columns, strict=True)))])


def read_separated(path: Path, text: str) -> Document:
    """The same text for a table whatever its separator, quoting and empty rows."""
    table = standard_csv(path, text, _has_decimal_commas)
    lines = table.split("\n")
    header = header_index([line.split(",") for line in lines[:200]], ())
    return Document((Part("", table, header=lines[header or 0]),))


def _has_decimal_commas(columns: list[set[str]], separator: str) -> bool:
    def is_decimal(cell: str) -> bool:
        # Semicolons are a sign of a decimal-comma locale, which settles `1,5` too.
        return bool(_SURELY_DECIMAL.fullmatch(cell)) or (separator == ";" and cell[-2] == ",")

    return all(
        all("," in cell for cell in column) and any(map(is_decimal, column)) for column in columns
    )


def standard_csv(path: Path, text: str, may_respell: Callable[[list[set[str]], str], bool]) -> str:
    """`may_respell` judges the numbers with a mark, column by column: may commas become points?"""
    grid, separator = split_text(path, text, ())
    rows = [[str(cell).strip() for cell in row] for row in grid]
    columns: dict[int, set[str]] = {}
    for row in rows:
        for index, cell in enumerate(row):
            if ("," in cell or "." in cell) and looks_numeric(cell):
                columns.setdefault(index, set()).add(cell)
    marked = set().union(*columns.values())
    # If any number could be read in two ways, the panel sees them all as they were written.
    all_fit = separator != "," and all(decimal_mark_shown(cell) == "," for cell in marked)
    if all_fit and may_respell(list(columns.values()), separator):
        points = str.maketrans(",", ".", ". '\xa0")
        rows = [[c.translate(points) if c in marked else c for c in row] for row in rows]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    standard = io.StringIO()
    csv.writer(standard, lineterminator="\n").writerows(filter(None, rows))
    return standard.getvalue()
