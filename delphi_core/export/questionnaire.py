"""The table that awaited people fill in. It is also a whole `humans:` table, old rows included."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from delphi_core.errors import BadInput, DelphiError
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.standing import Standing
from delphi_core.export.sheets import Sheet
from delphi_core.files.tables import Row, Table, read_table
from delphi_core.files.yaml_file import read_yaml
from delphi_core.formatting import amount, count, interval
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.feedback import Feedback, anonymous_views, round_feedback, spread
from delphi_core.protocol.judgements import standing_answers
from delphi_core.protocol.prompts import feedback_text
from delphi_core.protocol.steps import Wait, next_step
from delphi_core.protocol.transcript import Transcript
from delphi_core.study.folder import StudyFolder
from delphi_core.study.panel_entries import panel_called, sharing_humans, written_panels
from delphi_core.study.people import judgements_in, loose_spelling, percentile_columns
from delphi_core.study.schema import parse_study
from delphi_core.study.units import number_in
from delphi_core.study.values import Study

FORMATS = ("xlsx", "csv")
_REQUIRED = ("quantity", "expert")
_READ_BACK = (*_REQUIRED, "round", "unit", "rationale")
_BRIEFING = ("question", "how_to_answer", "background", "evidence", "your_last_answer", "feedback")
# Characters of evidence in one cell. Each awaited person's row repeats them.
_EVIDENCE_ROOM = 4000


@dataclass(frozen=True)
class HumansTable:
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
        raise BadInput(f"{file}: a questionnaire needs panel.wait_for_humans.")
    folder = StudyFolder(file, allowed, encoding)
    return [
        HumansTable(folder.named(table).table(_REQUIRED), names)
        for table, names in sharing_humans(written).items()
        if waiting.intersection(names)
    ]


def first_awaited(judge: Judge, tables: Sequence[HumansTable]) -> tuple[HumansTable, list[str]]:
    """The first table that has open rows, and a warning for each other that has."""
    awaited = [
        (humans, waiting[0].quantity.panel)
        for humans in tables
        if (waiting := [each for each in humans.standings(judge) if each.stage == "waiting"])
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
    levels = percentile_columns(table)
    if len(levels) == 1:
        levels = {"low": 0.05, **levels, "high": 0.95}
    asked = {_turn(cells): cells for cells in _open_rows(judge, humans, levels)}
    carried = []
    for cells in (_carried(row, judge.study, levels) for row in table.rows):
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
    percentiles = ", ".join(f"{name} = {100 * level:g}%" for name, level in levels.items())
    for standing in humans.standings(judge):
        if standing.stage != "waiting" or not standing.choice:
            continue
        brief, transcript = standing.brief, judge.transcript(standing.choice)
        quantity, step = brief.quantity, next_step(brief, transcript)
        assert isinstance(step, Wait)
        last = {one.expert: one for one in standing_answers(quantity.people, step.round - 1)}
        common = {
            "quantity": quantity.id,
            "round": step.round,
            "unit": quantity.unit,
            "question": quantity.question,
            "how_to_answer": "Give the values that the truth falls below with these chances: "
            f"{percentiles}. Each is {quantity.support.describe()}. Give your rationale too.",
            "background": "\n\n".join(_background(brief)),
            "evidence": "\n\n".join(_evidence(brief)),
            "feedback": "\n\n".join(_feedback(brief, transcript)),
        }
        for person in step.people or [""]:
            said = last.get(person)
            own = said and _own_answer(said.levels, said.values, said.rationale)
            yield common | {"expert": person, "your_last_answer": own}


def _own_answer(levels: Sequence[float], values: Sequence[float], rationale: str) -> str:
    stated = (f"{value:.15g} at {100 * at:g}%" for at, value in zip(levels, values, strict=True))
    return f"You gave {', '.join(stated)}.\n{rationale}".strip()


def _background(brief: Brief) -> Iterator[str]:
    if brief.context:
        yield brief.context
    if baseline := brief.baseline:
        yield (
            f"Judge this against a settled result. {baseline.question} The estimate is "
            f"{amount(baseline.estimate, baseline.unit)} ({interval(baseline.p05, baseline.p95)})."
        )
    if prior := anonymous_views(brief, standing_answers(brief.quantity.prior, math.inf), "prior"):
        figures = feedback_text(Feedback(0, spread(prior), None))
        yield f"An earlier panel of people answered this question. {figures}"


def _evidence(brief: Brief) -> Iterator[str]:
    room = _EVIDENCE_ROOM
    for item in brief.quantity.evidence:
        if len(item.text) <= room:
            room -= len(item.text)
            yield f"[{item.source}]\n{item.text.strip()}"
        else:
            length = count(len(item.text), "character")
            yield f"[{item.source}] Too long to show here ({length}): read it in the study's files."


def _feedback(brief: Brief, transcript: Transcript) -> Iterator[str]:
    """Closed rounds alone: the models' answers to the open one would anchor the people."""
    for closing in reversed(transcript.closings):
        text = feedback_text(round_feedback(brief, transcript, closing.round))
        yield f"Round {closing.round}. {text}"


def require_same_answers(draft: Path, judge: Judge, humans: HumansTable, encoding: str) -> None:
    """A carried answer that read back changed would have its closed rounds paid for again."""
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
