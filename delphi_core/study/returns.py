"""Reads a panel's `humans`: one table, or a folder of the forms that people have returned."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from delphi_core.files import workbook
from delphi_core.files.tables import Row, Table, cell_text
from delphi_core.formatting import abridged
from delphi_core.study.faults import Faults
from delphi_core.study.folder import NamedFile
from delphi_core.study.form_stamp import STAMP_COLUMN, is_for_question
from delphi_core.study.people import JudgementSet, has_unit, percentile_columns
from delphi_core.study.values import PersonJudgement, Quantity

_TABLE_SUFFIXES = (*workbook.SUFFIXES, ".csv", ".tsv")
# A table with no other column only says who is to be asked.
_SEATING = {"quantity", "expert", "round"}
_MOST_NAMED = 5


def tables_among(files: Iterable[NamedFile], warnings: list[str]) -> list[NamedFile]:
    """Any other file may still be somebody's answer, so it is not passed over in silence."""
    tables, others = [], []
    for file in files:
        if file.path.suffix.casefold() in _TABLE_SUFFIXES:
            tables.append(file)
        else:
            others.append(file.name)
    if others:
        warnings.append(
            f"Not read as people's answers: {', '.join(abridged(others, _MOST_NAMED))}. Save a "
            "form as XLSX or CSV, and move anything else out of the folder."
        )
    return tables


def answer_columns(table: Table) -> dict[str, float]:
    return {} if {*table.columns} <= _SEATING else percentile_columns(table)


def read_returns(
    files: Iterable[NamedFile], quantities: Mapping[str, Quantity], warnings: list[str]
) -> list[PersonJudgement]:
    """The same answer in two files counts once. Two different ones are refused."""
    found, faults = JudgementSet(quantities), Faults()
    for file in files:
        with faults.noted():
            if gone := _add_rows(file, quantities, found, faults):
                names = ", ".join(abridged(gone, _MOST_NAMED))
                warnings.append(
                    f"{file.name}: the study no longer asks {names}, so those rows are set aside. "
                    "After a change of id, change it in the form too."
                )
    faults.raise_any()
    return found.judgements


def _add_rows(
    file: NamedFile, quantities: Mapping[str, Quantity], found: JudgementSet, faults: Faults
) -> list[str]:
    """Return the ids that a form answers, but the study no longer asks."""
    table, gone = file.table(("quantity", "expert")), []
    columns = answer_columns(table)
    for row in table.rows:
        with faults.noted():
            stamp, quantity = row.text(STAMP_COLUMN), quantities.get(row.text("quantity"))
            is_answer = any(cell_text(row.cells.get(name, "")) for name in columns)
            if not stamp:
                found.add(row, columns)
            elif quantity is None or quantity.given:
                gone += [row.text("quantity")] if is_answer else []
            elif is_for_question(stamp, quantity):
                is_remark = row.text("rationale") and not is_answer
                why = _no_numbers(file, row) if is_remark else ""
                found.add(row, columns, stamp=stamp, set_aside=why)
            else:
                why = _why_set_aside(file, row, quantity) if is_answer else ""
                found.add(_seat_alone(row), {}, stamp=stamp, set_aside=why)
    return gone


def _seat_alone(row: Row) -> Row:
    return replace(row, cells={name: cell for name, cell in row.cells.items() if name in _SEATING})


def _no_numbers(file: NamedFile, row: Row) -> str:
    return (
        f"{row.text('expert')} wrote a rationale in {file.name}, but no numbers, so it is no "
        "answer. Read it, and ask them again or remove the row."
    )


def _why_set_aside(file: NamedFile, row: Row, quantity: Quantity) -> str:
    change = (
        "the question has changed since the form was written"
        if has_unit(row, quantity)
        else f"the unit has changed from {row.text('unit')} to {quantity.unit}"
    )
    return (
        f"{row.text('expert')}'s answer in {file.name} is set aside, as {change}. Send them a new "
        "form, or remove this one."
    )
