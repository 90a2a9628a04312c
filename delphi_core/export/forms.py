"""A workbook for one awaited person, which can be dropped into `humans:` once it is filled in."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count as count_from
from pathlib import Path
from typing import Any

from delphi_core.errors import BadInput
from delphi_core.export.briefing import OpenRound
from delphi_core.export.destination import default_file, refuse_to_lose_answers
from delphi_core.export.sheets import write_cell
from delphi_core.formatting import PROBABILITY, abridged
from delphi_core.grouping import grouped
from delphi_core.hashing import text_hash
from delphi_core.study.form_stamp import STAMP_COLUMN, TO_EVERYONE, form_stamp
from delphi_core.study.people import THREE_POINTS
from delphi_core.study.values import Quantity

# Each column's width, in characters. What is to be filled in fits the first screen.
_ANSWER_COLUMNS = {
    "quantity": 16,
    "question": 44,
    "unit": 12,
    **dict.fromkeys(THREE_POINTS, 12),
    "rationale": 40,
    "how_to_answer": 36,
    "your_last_answer": 36,
    "feedback": 80,
    "expert": 16,
    "round": 7,
    STAMP_COLUMN: 24,
}
_READING_COLUMNS = {"for": 20, "source": 28, "text": 110}
_LINE_POINTS = 15
# Excel shows no more of a row than 409 points, and no more than this many lines fit that.
_MOST_LINES = 27
_LARGEST = 1e307
_MOST_NAMED = 20
_SEE_EVIDENCE = "Read the sheet Evidence first."
_SEE_FEEDBACK = "The feedback is on the sheet Evidence."


@dataclass(frozen=True)
class Form:
    person: str
    rounds: Sequence[OpenRound]

    def free_path(self, folder: Path, stem: str, taken: set[str]) -> Path:
        """An unanswered form is replaced. One that holds answers never is."""
        round = max(each.wait.round for each in self.rounds)
        first = folder / default_file(f"{stem}-{self.person}", f"round-{round}", "xlsx")
        paths = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count_from(1))
        path = next(p for p in paths if p.name.casefold() not in taken and _is_replaceable(p))
        taken.add(path.name.casefold())
        return path


def _is_replaceable(path: Path) -> bool:
    try:
        refuse_to_lose_answers(path, "utf-8")
    except BadInput:
        return False
    return True


def forms_for(rounds: Sequence[OpenRound]) -> list[Form]:
    owed = grouped((person, each) for each in rounds for person in each.wait.people)
    return [Form(person, owed[person]) for person in sorted(owed)]


def write_form(path: Path, form: Form) -> None:
    import xlsxwriter

    readings = list(_readings(form))
    with xlsxwriter.Workbook(path) as workbook:
        rows = [_answer_row(form.person, each) for each in form.rounds]
        page = _add_sheet(workbook, "Answers", _ANSWER_COLUMNS, rows)
        stamps = [*_ANSWER_COLUMNS].index(STAMP_COLUMN)
        page.set_column(stamps, stamps, None, None, {"hidden": True})
        wrong = workbook.add_format({"bg_color": "#F8C9C4", "font_color": "#9C0006"})
        for position, each in enumerate(form.rounds, start=1):
            _check_typing(page, position, each.brief.quantity, wrong)
        if readings:
            _add_sheet(workbook, "Evidence", _READING_COLUMNS, readings)


def _answer_row(person: str, asked: OpenRound) -> dict[str, Any]:
    brief, cells = asked.brief, asked.cells(person, THREE_POINTS)
    if brief.quantity.evidence or any(asked.background()):
        cells["how_to_answer"] = f"{_SEE_EVIDENCE} {cells['how_to_answer']}"
    stamp = form_stamp(brief.quantity, text_hash(brief.context))
    return cells | {
        "feedback": _feedback_in_cell(asked) or (_SEE_FEEDBACK if asked.wait.round > 1 else ""),
        STAMP_COLUMN: stamp if person in asked.seated else stamp + TO_EVERYONE,
    }


def _feedback_in_cell(asked: OpenRound) -> str:
    """Empty if a cell cannot show all of it."""
    text = "\n\n".join(asked.feedback())
    return text if _lines(text, _ANSWER_COLUMNS["feedback"]) <= _MOST_LINES else ""


def _readings(form: Form) -> Iterator[dict[str, Any]]:
    """Each text whole, and once, however many of the questions it is for."""

    def texts(asked: OpenRound) -> Iterator[tuple[str, str]]:
        yield from (("Background", text) for text in asked.background())
        yield from ((item.source, item.text) for item in asked.brief.quantity.evidence)
        if not _feedback_in_cell(asked):
            yield from (("Feedback", text) for text in asked.feedback())

    uses = grouped((text, each.brief.quantity.id) for each in form.rounds for text in texts(each))
    for (source, text), names in uses.items():
        for piece in _pieces(text.strip(), _READING_COLUMNS["text"]):
            yield {"for": ", ".join(abridged(names, _MOST_NAMED)), "source": source, "text": piece}


def _lines(text: str, width: int) -> int:
    return sum(max(1, math.ceil(1.1 * len(line) / width)) for line in text.split("\n"))


def _pieces(text: str, width: int) -> Iterator[str]:
    """The text in parts that each fit a row, cut between lines or else between words."""
    most, piece = width * _MOST_LINES // 2, ""
    for part in re.findall(rf"[^\n]{{0,{most}}}(?:\n|$)|[^\n]{{1,{most}}} |[^\n]{{{most}}}", text):
        if piece and _lines(piece + part, width) > _MOST_LINES:
            yield piece.strip("\n")
            piece = ""
        piece += part
    yield piece.strip("\n")


def _add_sheet(
    workbook: Any, name: str, widths: dict[str, int], rows: Sequence[dict[str, Any]]
) -> Any:
    page, wrapped = workbook.add_worksheet(name), {"valign": "top", "text_wrap": True}
    bold, usual = workbook.add_format({"bold": True, "bottom": 1}), workbook.add_format(wrapped)
    shaded = wrapped | {"bg_color": "#FFF6D6", "border": 4}
    styles = dict.fromkeys(THREE_POINTS, workbook.add_format(shaded))
    # As text, so that a rationale may begin with a dash or an equals sign.
    styles["rationale"] = workbook.add_format(shaded | {"num_format": "@"})
    page.freeze_panes(1, 1)
    for index, (column, width) in enumerate(widths.items()):
        page.set_column(index, index, width)
        write_cell(page, 0, index, column, bold)
        for position, cells in enumerate(rows, start=1):
            write_cell(page, position, index, cells.get(column), styles.get(column, usual))
    for position, cells in enumerate(rows, start=1):
        lines = max(_lines(str(cells.get(column) or ""), width) for column, width in widths.items())
        page.set_row(position, _LINE_POINTS * min(lines, _MOST_LINES))
    return page


def _check_typing(page: Any, row: int, quantity: Quantity, wrong: Any) -> None:
    """A value out of bounds is refused. One out of order only turns red, as all may be changing."""
    from xlsxwriter.utility import xl_rowcol_to_cell

    support = quantity.support
    columns = {name: [*_ANSWER_COLUMNS].index(name) for name in THREE_POINTS}
    kind = "a probability" if quantity.unit == PROBABILITY else f"a number in {quantity.unit[:60]}"
    rule = f"Type {kind}, {support.describe()}."
    for name, column in columns.items():
        chance = f"There is a {THREE_POINTS[name]:.0%} chance that the truth is below this value."
        check = {
            "validate": "decimal",
            "criteria": "between",
            "minimum": max(support.lower, -_LARGEST),
            "maximum": min(support.upper, _LARGEST),
            "input_message": f"{chance} {rule}",
            "error_message": rule,
        }
        page.data_validation(row, column, row, column, check)
    low, estimate, high = (xl_rowcol_to_cell(row, c, True, True) for c in columns.values())
    pairs = ((low, estimate), (estimate, high), (low, high))
    disorder = ",".join(f"AND(COUNT({lower},{upper})=2,{lower}>{upper})" for lower, upper in pairs)
    highlight = {"type": "formula", "criteria": f"=OR({disorder})", "format": wrong}
    page.conditional_format(row, columns["low"], row, columns["high"], highlight)
