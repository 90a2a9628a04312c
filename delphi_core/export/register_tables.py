"""A study's `for_each` tables as their owner keeps them, and the quantities of each row."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.files.tables import Row, Table
from delphi_core.files.yaml_file import read_yaml
from delphi_core.study.folder import StudyFolder
from delphi_core.study.quantities import placeholders
from delphi_core.study.schema import parse_study
from delphi_core.study.values import Study

# No leading or trailing zero, and no more digits than a spreadsheet keeps.
_PLAIN_NUMBER = re.compile(r"(?=.{1,16}$)(0|-?[1-9][0-9]{0,14}|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]{8,}")


@dataclass(frozen=True)
class Register:
    name: str
    table: Table
    # By family, the id of each row's quantity.
    families: Mapping[str, Sequence[str]]

    def own_cells(self) -> Iterator[list[object]]:
        """Each row as it was: a workbook's cells by their type, and a text file's as text.

        Only a column that holds nothing but plainly written numbers becomes numbers.
        """
        table = self.table
        numeric = {
            column
            for column in table.columns
            if table.separator and all(_is_plain_number(row, column) for row in table.rows)
        }
        for row in table.rows:
            yield [_own_cell(row, column, column in numeric) for column in table.columns]


def _is_plain_number(row: Row, column: str) -> bool:
    text = str(row.cells.get(column) or 0)
    return bool(_PLAIN_NUMBER.fullmatch(text)) and not ("." in text and row.table.points_may_group)


def _own_cell(row: Row, column: str, is_numeric: bool) -> object:
    cell = row.cells.get(column, "")
    if cell == "":
        return None
    if is_numeric or not isinstance(cell, str):
        value = float(cell)
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    if column in row.formats and _MOMENT.fullmatch(cell):
        moment = datetime.fromisoformat(cell)
        return moment.date() if moment.time() == time.min else moment
    return cell


def read_registers(
    study: Study, path: Path, allowed: Iterable[Path], encoding: str
) -> list[Register]:
    """One for each table, however many families it makes."""
    folder = StudyFolder(path, allowed, encoding)
    members = {(q.family, *q.attributes.items()): q.id for q in study.quantities if q.family}
    found: dict[object, tuple[str, Table, dict[str, list[str]]]] = {}
    for entry in parse_study(read_yaml(path, encoding)).quantities.listed:
        if entry.for_each:
            file = folder.named(entry.for_each)
            table = file.table(sorted(placeholders(entry)))
            rows = [tuple((name, row.text(name)) for name in table.columns) for row in table.rows]
            key = (file.path.resolve(), *rows)
            *_, families = found.setdefault(key, (file.sheet or file.path.stem, table, {}))
            families[entry.id] = [members[entry.id, *row] for row in rows]
    if not found:
        raise BadInput(
            f"--register: {path} has no for_each table to give back. Leave the option out to "
            "export its estimates."
        )
    return [Register(*parts) for parts in found.values()]
