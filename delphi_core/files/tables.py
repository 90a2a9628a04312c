"""The one reader of users' tables: CSV, TSV and XLSX, as spreadsheets save them."""

import csv
import datetime
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import TypeVar

from delphi_core.errors import BadInput
from delphi_core.files.cells import (
    day_first_shown,
    decimal_mark_shown,
    looks_numeric,
    parse_date,
    parse_number,
    quoted,
)
from delphi_core.files.number_formats import Formatted, as_shown, is_percentage
from delphi_core.files.text import key_name, read_bytes, read_text
from delphi_core.files.workbook import (
    SUFFIXES,
    UNCALCULATED,
    UNCALCULATED_CELL,
    Cell,
    Worksheet,
    read_sheets,
)

T = TypeVar("T")
Grid = Sequence[Sequence[Cell]]

_HEADER_SEARCH_ROWS = 200
_SEPARATOR_HINT = re.compile(r'"?sep=([,;\t|])"?[,;\t ]*\n', re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(
    r"#(N/A|NAME\?|(DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC|ERROR)!)|Err:[0-9]{3}"
)


@dataclass(eq=False)
class Table:
    path: Path
    columns: tuple[str, ...]
    rows: list["Row"] = field(default_factory=list, repr=False)
    # None for a workbook.
    separator: str | None = None
    # The columns' names as they are written.
    headings: tuple[str, ...] = ()

    @cached_property
    def points_may_group(self) -> bool:
        """Whether `1.250` could mean 1250. Semicolons are a sign of a decimal-comma locale."""
        texts = {cell for row in self.rows for cell in row.cells.values() if isinstance(cell, str)}
        marks = {decimal_mark_shown(text.strip()) for text in texts}
        return "," in marks or (self.separator == ";" and "." not in marks)

    @cached_property
    def day_first(self) -> dict[str, bool]:
        """For each column whose dates show one order only, whether `01/02/2027` is in February."""
        shown = {
            (column, order)
            for row in self.rows
            for column, cell in row.cells.items()
            if (order := day_first_shown(cell_text(cell))) is not None
        }
        return {column: order for column, order in shown if (column, not order) not in shown}

    @cached_property
    def shown(self) -> dict[Formatted, str]:
        return as_shown(
            (row.cells[column], format)
            for row in self.rows
            for column, format in row.formats.items()
        )


@dataclass(frozen=True, slots=True)
class Row:
    table: Table = field(repr=False)
    # As the spreadsheet numbers it.
    position: int
    # A line of text that ends early lacks its last columns.
    cells: dict[str, Cell]
    # A workbook's number formats, for the cells that have one.
    formats: dict[str, str]

    @property
    def place(self) -> str:
        return f"{self.table.path}, row {self.position}"

    def error(self, column: str, cause: str) -> BadInput:
        full_stop = "" if cause.endswith((".", "?")) else "."
        return BadInput(f"{self.place}, column {column}: {cause}{full_stop}")

    def text(self, column: str) -> str:
        """The cell without surrounding spaces; empty if the table has no such column."""
        text = cell_text(self.cells.get(column, ""))
        if _SPREADSHEET_ERROR.fullmatch(text):
            raise self.error(column, "the cell holds a spreadsheet error, not a value")
        if text == UNCALCULATED_CELL:
            raise self.error(column, UNCALCULATED)
        return text

    def shown(self, column: str) -> str:
        """The cell as its workbook shows it: `12.5%` where `text` is `0.125`."""
        text = self.text(column)
        if column not in self.formats:
            return text
        return self.table.shown.get((self.cells[column], self.formats[column]), text)

    def filled(self, column: str) -> str:
        if not (text := self.text(column)):
            raise self.error(column, "the cell is empty")
        return text

    def number(
        self, column: str, *, probability: bool = False, in_percent: bool = False
    ) -> float | None:
        """The cell as a finite number. `25%` is 0.25 as a probability, and 25 `in_percent`."""
        text = self.text(column)
        if not text:
            self._refuse_if_shifted(column)
            return None
        value = self.cells[column]
        if isinstance(value, str):
            try:
                value = parse_number(
                    text.removesuffix("%") if in_percent else text,
                    points_may_group=self.table.points_may_group,
                    percent_allowed=probability,
                )
            except ValueError as error:
                raise self.error(column, str(error)) from None
        elif in_percent and is_percentage(self.formats.get(column, "")):
            # In floats, 0.07 × 100 is not 7.
            value = float(Decimal(repr(value)).scaleb(2))
        if probability and not 0 <= value <= 1:
            meant_percent = 1 < value <= 100 and "%" not in text
            fix = f" Write {text}% or {value / 100:.15g}." if meant_percent else ""
            if not self.text("unit"):
                fix += " Any other kind of quantity needs a unit."
            raise self.error(column, f"{quoted(text)} is not a probability from 0 to 1.{fix}")
        return value

    def date(self, column: str) -> datetime.date | None:
        text = self.text(column)
        try:
            return parse_date(text, self.table.day_first.get(column)) if text else None
        except ValueError as error:
            raise self.error(column, str(error)) from None

    def _refuse_if_shifted(self, column: str) -> None:
        """A short line may have lost a cell anywhere, putting its numbers in the wrong columns."""
        cut_off = column not in self.cells and column in self.table.columns
        if cut_off and any(looks_numeric(cell_text(cell)) for cell in self.cells.values()):
            raise self.error(
                column,
                "the row ends before this column, so its numbers may have shifted. "
                "Keep a separator for each empty cell",
            )


def one_value(rows: Iterable[Row], column: str, read: Callable[[Row, str], T | None]) -> T | None:
    """The value of a column that is filled in once for these rows, or the same each time."""
    stated = [(row, value) for row in rows if (value := read(row, column)) is not None]
    if not stated:
        return None
    first, agreed = stated[0]
    for row, value in stated:
        if value != agreed:
            this, other = quoted(row.text(column)), quoted(first.text(column))
            raise row.error(column, f"{this} contradicts {other} in row {first.position}")
    return agreed


def read_table(
    path: Path, *, required: Collection[str] = (), encoding: str = "utf-8", sheet: str | None = None
) -> Table:
    """Read the table whose header has the `required` columns, skipping title and empty rows."""
    worksheet, separator = None, None
    if path.suffix.casefold() in SUFFIXES:
        worksheet = _choose_sheet(path, required, sheet)
        grid: Grid = worksheet.rows
    else:
        grid, separator = split_text(path, read_text(path, encoding), required)
    start = header_index(grid, required)
    if start is None:
        raise _no_header(path, grid, required)
    names = _names(grid[start])
    for name, times in Counter(names).items():
        if name and times > 1:
            raise BadInput(f"{path}, row {start + 1}: {times} columns are named {quoted(name)}.")
    headings = tuple(cell_text(cell) for cell, name in zip(grid[start], names, strict=True) if name)
    table = Table(path, tuple(filter(None, names)), separator=separator, headings=headings)
    for position, cells in enumerate(grid[start + 1 :], start=start + 2):
        if len(cells) > len(names) and _extent(cells):
            raise BadInput(
                f"{path}, row {position}: {len(cells)} cells under a header of {len(names)}. "
                f"Put quotes around any text or number that contains {separator!r}."
            )
        named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        if not any(map(cell_text, named.values())):
            continue
        formats = {}
        for index, name in enumerate(names):
            if worksheet and name:
                row, column = source = worksheet.source(position - 1, index, start)
                named[name] = grid[row][column]
                if source in worksheet.formats:
                    formats[name] = worksheet.formats[source]
        table.rows.append(Row(table, position, named, formats))
    return table


def cell_text(cell: Cell) -> str:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip()).replace("\N{NO-BREAK SPACE}", " ")
    return repr(cell).removesuffix(".0")


def _names(cells: Sequence[Cell]) -> list[str]:
    return [key_name(cell_text(cell)) for cell in cells]


def _extent(cells: Sequence[Cell]) -> int:
    """The position of the last filled cell."""
    return max((position for position, cell in enumerate(cells, 1) if cell_text(cell)), default=0)


def header_index(grid: Grid, required: Collection[str]) -> int | None:
    """The first row with the required names or, with none, the first as wide as a usual row."""
    top = grid[:_HEADER_SEARCH_ROWS]
    if required:
        return next((i for i, cells in enumerate(top) if set(required) <= {*_names(cells)}), None)
    extents = [_extent(cells) for cells in top]
    usual = median_low([extent for extent in extents if extent] or [1])
    return next((index for index, extent in enumerate(extents) if extent >= usual), None)


def _closest_header(grid: Grid, required: Collection[str]) -> list[str]:
    rows = [list(filter(None, _names(cells))) for cells in grid[:_HEADER_SEARCH_ROWS]]
    return max(rows, key=lambda names: (len({*required} & {*names}), bool(names)), default=[])


def _no_header(path: Path, grid: Grid, required: Collection[str]) -> BadInput:
    names = _closest_header(grid, required)
    if not names:
        return BadInput(f"{path}: the table is empty.")
    missing = " or ".join(repr(name) for name in required if name not in names)
    found = ", ".join(map(quoted, names[:12]))
    return BadInput(f"{path}: no column is named {missing}. The header seems to be: {found}.")


def _choose_sheet(path: Path, required: Collection[str], named: str | None) -> Worksheet:
    sheets, _ = read_sheets(path, read_bytes(path), named)
    tables = [sheet for sheet in sheets if header_index(sheet.rows, required) is not None]
    if len(tables) > 1:
        raise BadInput(
            f"{path}: the sheets {' and '.join(quoted(sheet.name) for sheet in tables)} could each "
            f"be the table. Hide all but one, or name it in the study: "
            f"{{file: {path.name}, sheet: {tables[0].name}}}."
        )
    if not tables:
        raise _no_header(path, [row for sheet in sheets for row in sheet.rows], required)
    return tables[0]


def split_text(path: Path, text: str, required: Collection[str]) -> tuple[Grid, str]:
    if hint := _SEPARATOR_HINT.match(text):
        # Spreadsheets hide this line, so rows are numbered from the next.
        text, separator = text[hint.end() :], hint[1]
    else:
        separator = max(",;\t", key=lambda candidate: _separator_fit(text, candidate, required))
    grid: list[list[str]] = []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        grid.extend(reader)
    except csv.Error as error:
        raise BadInput(
            f"{path}, row {len(grid) + 1}: {error}. Check that every quotation mark is closed, "
            "and doubled inside a quoted cell."
        ) from None
    return grid, separator


def _separator_fit(text: str, separator: str, required: Collection[str]) -> tuple[int, int, int]:
    """Rank a separator by the required names it reveals, then by the rows that match the header."""
    top = text[: csv.field_size_limit()]
    reader = csv.reader(io.StringIO(top), delimiter=separator, skipinitialspace=True)
    grid = list(islice(reader, _HEADER_SEARCH_ROWS))
    revealed = len({*required} & {*_closest_header(grid, required)})
    start = header_index(grid, required)
    if start is None or (width := len(grid[start])) == 1:
        return revealed, 0, 0
    return revealed, sum(len(cells) == width for cells in grid[start:]), width
