"""The table that awaited people fill in. It is also a whole `humans:` table, old rows included."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from delphi_core.errors import BadInput, DelphiError
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.standing import Standing
from delphi_core.export.briefing import open_rounds
from delphi_core.export.sheets import Sheet
from delphi_core.files.tables import Row, Table, read_table
from delphi_core.files.yaml_file import read_yaml
from delphi_core.study.folder import StudyFolder
from delphi_core.study.form_stamp import STAMP_COLUMN
from delphi_core.study.panel_entries import panel_called, sharing_humans, written_panels
from delphi_core.study.people import THREE_POINTS, judgements_in, loose_spelling
from delphi_core.study.returns import answer_columns
from delphi_core.study.schema import FileEntry, parse_study
from delphi_core.study.units import number_in
from delphi_core.study.values import Study

FORMATS = ("xlsx", "csv")
_REQUIRED = ("quantity", "expert")
_READ_BACK = (*_REQUIRED, "round", "unit", "rationale")
_BRIEFING = ("question", "how_to_answer", "background", "evidence", "your_last_answer", "feedback")


@dataclass(frozen=True)
class HumansTable:
    # Empty for a folder, whose files stay as they are.
    table: Table
    # The names of the panels whose people it holds.
    panels: Collection[str | None]

    def standings(self, judge: Judge) -> list[Standing]:
        return [each for each in judge.in_order() if each.quantity.panel in self.panels]


def humans_tables(
    study: Study, file: Path, allowed: Sequence[Path], encoding: str, panel: str | None
) -> list[HumansTable]:
    """Those of the panels that wait for people, or that of the one named."""
    document = read_yaml(file, encoding)
    written = written_panels(document, parse_study(document))
    try:
        wanted = [panel_called(panel, written)] if panel else list(written)
    except ValueError as error:
        raise BadInput(f"--panel: {error}") from None
    waiting = {name for name in wanted if study.panel_named(name).wait_for_humans}
    if not waiting:
        raise BadInput(f"{file}: asking people needs panel.wait_for_humans.")
    folder = StudyFolder(file, allowed, encoding)
    return [
        HumansTable(_table(folder, table), names)
        for table, names in sharing_humans(written).items()
        if waiting.intersection(names)
    ]


def _table(folder: StudyFolder, entry: FileEntry) -> Table:
    path = folder.find(entry.file)
    return Table(path, _REQUIRED) if path.is_dir() else folder.named(entry).table(_REQUIRED)


def first_awaited(judge: Judge, tables: Sequence[HumansTable]) -> tuple[HumansTable, list[str]]:
    """The first table that has open rows, and a warning for each other that has."""
    awaited = [
        (humans, waiting[0].quantity.panel)
        for humans in tables
        if (waiting := [each for each in humans.standings(judge) if each.wait])
    ]
    if not awaited:
        raise DelphiError(
            f"no round of {judge.study.name} waits for a person. A round waits once a run has "
            "collected the models' answers to it."
        )
    warnings = [
        f"This is for {awaited[0][0].table.path}. The panel {name} waits for the people of "
        f"{humans.table.path}: write their questionnaire with --panel."
        for humans, name in awaited[1:]
    ]
    return awaited[0][0], warnings


def questionnaire(judge: Judge, humans: HumansTable) -> Sheet:
    """The open rows come first. The table's columns keep their order, so rows paste into it."""
    table = humans.table
    levels = answer_columns(table) or THREE_POINTS
    if len(levels) == 1:
        levels = {"low": 0.05, **levels, "high": 0.95}
    asked = {_turn(cells): cells for cells in _open_rows(judge, humans, levels)}
    carried = []
    rows = (row for row in table.rows if row.text("quantity") in judge.study.by_id)
    for cells in (_carried(row, judge.study, levels) for row in rows):
        if (turn := _turn(cells)) in asked:
            # The open row takes this one's place and its notes, but no answer to another question.
            is_answer = any(cells[column] is not None for column in levels)
            blanks = dict.fromkeys([*levels, "rationale"] if is_answer else ())
            asked[turn] = cells | blanks | asked[turn]
        else:
            carried.append(cells)
    columns = list(dict.fromkeys([*table.columns, "round", *levels, *_READ_BACK, *_BRIEFING]))
    return Sheet(
        "questionnaire",
        columns,
        [[cells.get(column) for column in columns] for cells in (*asked.values(), *carried)],
        read_back=_READ_BACK,
        to_fill=("expert", *levels, "rationale"),
        rows_to_fill=len(asked),
    )


def _turn(cells: dict[str, Any]) -> tuple[str, str, int]:
    return cells["quantity"], loose_spelling(cells["expert"]), cells["round"]


def _carried(row: Row, study: Study, levels: dict[str, float]) -> dict[str, Any]:
    unit = study.by_id[row.text("quantity")].unit
    cells: dict[str, Any] = dict(row.cells) | {name: row.text(name) for name in _READ_BACK}
    cells["round"] = int(row.number("round") or 1)
    for column in levels:
        value = number_in(row, column, unit)
        # A spreadsheet saves 15 digits of a number, but all of a text.
        cells[column] = value if value is None or float(f"{value:.15g}") == value else repr(value)
    return cells


def _open_rows(
    judge: Judge, humans: HumansTable, levels: dict[str, float]
) -> Iterator[dict[str, Any]]:
    for asked in open_rounds(judge, humans.panels):
        common = {
            "background": "\n\n".join(asked.background()),
            "evidence": "\n\n".join(asked.short_evidence()),
            "feedback": "\n\n".join(asked.feedback()),
            STAMP_COLUMN: None,
        }
        for person in asked.wait.people or [""]:
            yield common | asked.cells(person, levels)


def require_same_answers(draft: Path, judge: Judge, humans: HumansTable, encoding: str) -> None:
    """A carried answer that read back changed would have its closed rounds paid for again."""
    if humans.table.path.is_dir():
        return
    table = read_table(draft, required=_REQUIRED, encoding=encoding)
    table.rows = [row for row in table.rows if row.text("expert")]
    written = {row for row in judgements_in(table, judge.study.by_id) if row.values}
    for standing in humans.standings(judge):
        for row in standing.quantity.people:
            if row.values and row not in written:
                raise DelphiError(
                    f"this format cannot hold {row.expert}'s answer to {row.quantity} in round "
                    f"{row.round} unchanged. Write the other one, XLSX or CSV."
                )
