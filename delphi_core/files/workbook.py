"""Reads the visible sheets of an XLSX workbook as rows of cells."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from delphi_core.errors import BadInput
from delphi_core.files.text import read_bytes

if TYPE_CHECKING:
    import fastexcel

# A number that a workbook stores as a number has no spelling to misread, so it stays a float.
Cell = str | float
ERROR_CELL = "#ERROR!"

_MAX_UNPACKED_BYTES = 200_000_000
_MAX_CELLS = 5_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]*>')


def read_sheets(path: Path) -> dict[str, list[list[Cell]]]:
    """Return each visible sheet's rows, from row 1 on."""
    import fastexcel

    content = read_bytes(path)
    try:
        _check_size(path, content)
        workbook = fastexcel.read_excel(content)
        return {name: _rows(workbook, name) for name in workbook.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error):
        raise BadInput(
            f"{path}: this is not a readable XLSX workbook. Save it again, without a password."
        ) from None


def _check_size(path: Path, content: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could exhaust the memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise BadInput(f"{path}: unpacked, this workbook is over the limit of 200 MB.")
        for name in archive.namelist():
            cells = _FILLED_CELL.findall(archive.read(name)) if "worksheets/" in name else []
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


def _rows(workbook: "fastexcel.ExcelReader", name: str) -> list[list[Cell]]:
    def load(dtype: "fastexcel.DType") -> "fastexcel.ExcelSheet":
        return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

    sheet = load("string")
    if sheet.visible != "visible" or not sheet.width:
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
    return [list(row) for row in zip(*columns, strict=True)]
