"""Reads an XLSX workbook: fastexcel has the stored values, and openpyxl how they look."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.text import unpacked

if TYPE_CHECKING:
    import fastexcel

# A number that a workbook stores as a number has no spelling to misread, so it stays a float.
Cell = str | float
# A row and a column, counted from 0.
Position = tuple[int, int]

SUFFIXES = (".xlsx", ".xlsm")
ERROR_CELL = "#ERROR!"
UNCALCULATED_CELL = "#UNCALCULATED!"
UNCALCULATED = (
    "its formula has not been calculated. Open the workbook and save it; in LibreOffice, "
    "press Ctrl+Shift+F9 first"
)

_MAX_CELLS = 5_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]*>')
_MERGE_CORNER = re.compile(rb'<mergeCell ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,7})"')
# Programs that write formulas without calculating them store 0, and ask for this.
_CALCULATE_ON_LOAD = re.compile(rb'fullCalcOnLoad="(1|true)"')


@dataclass(frozen=True)
class Worksheet:
    name: str
    # From row 1 and column A on.
    rows: list[list[Cell]]
    # Of the numbers and dates that have one.
    formats: dict[Position, str]
    # For each further cell of a merged range, the cell that holds its value.
    merged: dict[Position, Position]
    comments: dict[Position, str]
    hidden_rows: set[int]
    hidden_columns: set[int]

    def source(self, row: int, column: int, header: int) -> Position:
        """Below the header, a merged cell fills its range. A merged title stays one cell."""
        origin = self.merged.get((row, column))
        return origin if origin and origin[0] > header else (row, column)


def read_sheets(
    path: Path, content: bytes, only: str | None = None
) -> tuple[list[Worksheet], list[str]]:
    """The visible sheets, or `only` the one named; and the names of hidden ones with content."""
    import fastexcel

    try:
        archive = unpacked(path, content)
        _check_size(path, archive)
        values, looks = fastexcel.read_excel(content), _opened(content, data_only=False)
        names = [sheet.title for sheet in looks.worksheets]
        grids = {name: _rows(values, name) for name in _chosen(path, names, only)}
        for name, (row, column) in _uncalculated(archive, content, looks, grids):
            rows = grids[name]
            rows.extend([] for _ in range(row + 1 - len(rows)))
            rows[row].extend("" for _ in range(column + 1 - len(rows[row])))
            rows[row][column] = UNCALCULATED_CELL
        visible = [name for name in grids if only or looks[name].sheet_state == "visible"]
        hidden = [name for name, rows in grids.items() if rows and name not in visible]
        return [_worksheet(looks[name], grids[name]) for name in visible], hidden
    except BadInput:
        raise
    except Exception:  # openpyxl lets errors of any kind out of a damaged file
        raise BadInput(
            f"{path}: this is not a readable XLSX workbook. Open it, and save it again."
        ) from None


def _opened(content: bytes, *, data_only: bool) -> Any:
    import openpyxl

    # It warns of the features that it would lose on saving.
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(io.BytesIO(content), data_only=data_only, keep_links=False)


def _chosen(path: Path, names: list[str], only: str | None) -> list[str]:
    if only is None:
        return names
    if chosen := [name for name in names if name.casefold().split() == only.casefold().split()]:
        return chosen[:1]
    hint = suggestion(only, names) or f" Its sheets: {', '.join(names)}."
    raise BadInput(f"{path}: there is no sheet {only!r}.{hint}")


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could exhaust the memory."""
    for name in archive.namelist():
        xml = archive.read(name) if "worksheets/" in name else b""
        cells = _FILLED_CELL.findall(xml) + _MERGE_CORNER.findall(xml)
        if not cells:
            continue
        letters = max({column for column, _ in cells}, key=lambda text: (len(text), text))
        width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
        height = max(int(row) for _, row in cells)
        if width * height > _MAX_CELLS:
            raise BadInput(
                f"{path}: a sheet reaches column {letters.decode()} and row {height}, which is "
                f"over the limit of {_MAX_CELLS:,} cells. Delete any stray cells."
            )


def _cells(sheet: Any) -> dict[Position, Any]:
    # The public iterators would create every empty cell up to the last formatted one.
    return {(row - 1, column - 1): cell for (row, column), cell in sheet._cells.items()}


def _uncalculated(
    archive: zipfile.ZipFile, content: bytes, looks: Any, grids: dict[str, list[list[Cell]]]
) -> Iterator[tuple[str, Position]]:
    formulas = [
        (name, position)
        for name in grids
        for position, cell in _cells(looks[name]).items()
        if cell.data_type == "f"
    ]
    if not formulas:
        return
    stored = _opened(content, data_only=True)
    zero_stands_in = _CALCULATE_ON_LOAD.search(archive.read("xl/workbook.xml"))
    for name, (row, column) in formulas:
        cell = stored[name].cell(row + 1, column + 1)
        # The result "" has no value either, but is typed as text.
        lacks_value = cell.value is None and cell.data_type == "n"
        if lacks_value or (zero_stands_in and cell.data_type == "n" and cell.value == 0):
            yield name, (row, column)


def _worksheet(sheet: Any, rows: list[list[Cell]]) -> Worksheet:
    cells = _cells(sheet)
    merged = {
        (row - 1, column - 1): (area.min_row - 1, area.min_col - 1)
        for area in sheet.merged_cells.ranges
        for row, column in area.cells
    }
    width = max(map(len, rows), default=0)
    for row in rows:
        row.extend("" for _ in range(width - len(row)))
    return Worksheet(
        sheet.title,
        rows,
        formats={
            position: cell.number_format
            for position, cell in cells.items()
            if cell.has_style and cell.data_type != "s" and cell.number_format != "General"
        },
        merged=merged,
        comments={position: cell.comment.text for position, cell in cells.items() if cell.comment},
        hidden_rows={number - 1 for number, row in sheet.row_dimensions.items() if row.hidden},
        hidden_columns={
            index
            for columns in sheet.column_dimensions.values()
            if columns.hidden
            for index in range(columns.min - 1, columns.max)
        },
    )


def _rows(workbook: "fastexcel.ExcelReader", name: str) -> list[list[Cell]]:
    def load(dtype: "fastexcel.DType") -> "fastexcel.ExcelSheet":
        return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

    sheet = load("string")
    if not sheet.width:
        return []
    # fastexcel gives a column one type. As text it rounds 1e-12 to "0", and as numbers it parses
    # the text "1.250". Only true numbers and booleans survive as booleans, which tells them apart.
    texts, errors = sheet.to_arrow_with_errors()
    numbers, flags = load("float").to_arrow(), load("boolean").to_arrow()
    columns: list[list[Cell]] = [
        [
            (text or "") if flag is None or text in ("true", "false") else number
            for text, number, flag in zip(*(column.to_pylist() for column in readings), strict=True)
        ]
        for readings in zip(texts.columns, numbers.columns, flags.columns, strict=True)
    ]
    for error in errors.errors if errors else ():
        row, column = error.offset_position
        columns[column][row] = ERROR_CELL
    # fastexcel starts at the first column that holds something.
    margin: list[Cell] = [""] * sheet.selected_columns[0].absolute_index
    return [[*margin, *row] for row in zip(*columns, strict=True)]
