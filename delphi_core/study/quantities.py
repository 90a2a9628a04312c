"""Turns a study's entries, table rows and `for_each` families into quantities."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.cells import parse_number
from delphi_core.files.tables import Row, Table
from delphi_core.files.text import key_name, tidy
from delphi_core.stats.support import Scale, Support
from delphi_core.study.faults import Faults, ManyFaults
from delphi_core.study.schema import GivenEntry, QuantityEntry, faults_in
from delphi_core.study.units import (
    Blame,
    is_percent,
    is_probability,
    number_in,
    out_of_bounds,
    standard_unit,
    support_of,
)
from delphi_core.study.values import Evidence, Given, Holding, Quantity

# Chooses between a text with its cells as they are stored, and as they are shown.
Wording = Callable[[str, str], str]

# A column may have any name. Braces around double quotes are JSON, and stay as they are.
_PLACEHOLDER = re.compile(r'\{(?!\s*\})([^{}"]+)\}')
_PLAIN_PLACEHOLDER = re.compile(r"\{\w[\w -]*\}")
_SCALES: dict[str, Scale] = {"linear": "linear", "log": "log", "logit": "logit"}
_TEXT_COLUMNS = ("id", "question", "unit", "scale", "relative_to")
_NUMBER_COLUMNS = ("min", "max", "known", "given")
_COLUMNS = (*_TEXT_COLUMNS, *_NUMBER_COLUMNS, "evidence", "source")
_GIVEN_SHAPES = {
    ("value",): "percentiles",
    ("estimate",): "percentiles",
    ("low", "estimate", "high"): "percentiles",
    ("min", "mode", "max"): "pert",
}


@dataclass(frozen=True)
class Draft:
    entry: QuantityEntry
    blame: Blame
    family: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    row: Row | None = None
    # The panel's own name, once `entry.panel` is known to mean it.
    panel: str | None = None


def _validated(written: dict[str, Any], blame: Blame) -> QuantityEntry:
    try:
        return QuantityEntry.model_validate(written)
    except ValidationError as error:
        found = faults_in(QuantityEntry, error)
        raise ManyFaults(blame(str(steps[0]), cause) for steps, cause in found) from None


def _number_text(row: Row, column: str, unit: str | None) -> str:
    number = number_in(row, column, unit)
    return "" if number is None else f"{number:.17e}"


def table_drafts(
    table: Table, warnings: list[str], faults: Faults, *, has_panels: bool
) -> Iterator[Draft]:
    """One quantity a row. Columns that are not keys reach the warehouse, and not the panel.

    `panel` is a key only in a study with `panels`: elsewhere it is a column like any other.
    """
    keys = {*_COLUMNS, "panel"} if has_panels else {*_COLUMNS}
    others = [column for column in table.columns if column not in keys]
    for column in others:
        if hint := suggestion(column, keys - set(table.columns), likeness=0.74):
            raise BadInput(f"{table.path}, header: unknown column {column!r}.{hint}")
    if others:
        warnings.append(
            f"{table.path}: the panel is not shown the columns {', '.join(others)}. If they "
            "matter, put them in the question."
        )
    for row in table.rows:
        with faults.noted():
            yield _row_draft(row, others)


def _row_draft(row: Row, others: list[str]) -> Draft:
    written: dict[str, Any] = {column: row.text(column) for column in _TEXT_COLUMNS}
    written |= {column: _number_text(row, column, written["unit"]) for column in _NUMBER_COLUMNS}
    written["panel"] = "" if "panel" in others else row.text("panel")
    written["evidence"] = [path for path in row.text("evidence").split("|") if path.strip()]
    if written["given"] and row.text("source"):
        written["given"] = {"value": written["given"], "source": row.text("source")}
    entry = _validated({key: value for key, value in written.items() if value}, row.error)
    return Draft(entry, row.error, attributes={column: row.text(column) for column in others})


def _pattern(entry: QuantityEntry) -> dict[str, Any]:
    return entry.model_dump(exclude_defaults=True, exclude={"for_each"})


def placeholders(entry: QuantityEntry) -> set[str]:
    """The columns that a `for_each` entry uses."""
    return columns_in(_pattern(entry))


def columns_in(written: Any) -> set[str]:
    """Each `{column}` in a text, or in lists and mappings of texts."""
    if isinstance(written, str):
        return set(map(key_name, _PLACEHOLDER.findall(written)))
    items = written.values() if isinstance(written, dict) else written
    return {name for item in items for name in columns_in(item)}


def filled_from(row: Row, written: Mapping[str, Any]) -> dict[str, Any]:
    filler = _RowFiller(row, None, lambda _, shown: shown)
    return {key: filler.filled(value, key) for key, value in written.items()}


def family_drafts(
    entry: QuantityEntry, table: Table, blame: Blame, wording: Wording, faults: Faults
) -> Iterator[Draft]:
    if not _PLACEHOLDER.search(entry.id):
        raise blame("id", "with for_each, the id needs a {column} to tell the rows apart")
    if not table.rows:
        raise blame("for_each", f"{table.path} has no rows")
    pattern = _pattern(entry)
    for row in table.rows:

        def blame_row(key: str, cause: str, row: Row = row) -> BadInput:
            return blame(key, f"for {row.place}, {cause}")

        with faults.noted():
            filler = _RowFiller(row, entry.unit, wording)
            filled = {key: filler.filled(value, key) for key, value in pattern.items()}
            attributes = {column: row.text(column) for column in table.columns}
            yield Draft(_validated(filled, blame_row), blame_row, entry.id, attributes, row)


@dataclass(frozen=True)
class _RowFiller:
    """What a panel reads gets each cell as it is shown. All else gets the stored value."""

    row: Row
    unit: str | None
    wording: Wording

    def filled(self, value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [self.filled(item, key) for item in value]
        if isinstance(value, dict):
            return {
                name: self.filled(item, name if name in ("source", "text") else key)
                for name, item in value.items()
            }
        if key == "panel" and (whole := _PLACEHOLDER.fullmatch(value)):
            return self.row.text(key_name(whole[1])) or None
        stored = self._with_cells(value, key, self.row.text)
        if key in _NUMBER_COLUMNS and (whole := _PLACEHOLDER.fullmatch(value)):
            unit = self.unit and self._with_cells(self.unit, "unit", self.row.text)
            return _number_text(self.row, key_name(whole[1]), unit)
        if key not in ("question", "text", "assume") or not self.row.formats:
            return stored
        shown = self._with_cells(value, key, self.row.shown)
        return shown if shown == stored else self.wording(tidy(stored), tidy(shown))

    def _with_cells(self, text: str, key: str, read: Callable[[str], str]) -> str:
        def cell(found: re.Match[str]) -> str:
            column = key_name(found[1])
            if not self.row.text(column):
                raise self.row.error(column, f"the cell is empty, but the study uses it in {key}")
            return read(column) or self.row.text(column)

        return _PLACEHOLDER.sub(cell, text)


def build_quantity(
    draft: Draft, evidence: tuple[Evidence, ...], library: tuple[Holding, ...]
) -> Quantity:
    entry, blame = draft.entry, draft.blame
    if len(entry.id) > 200:
        raise blame("id", "an id has at most 200 characters")
    if not entry.id.isprintable():
        raise blame(
            "id", f"the id {entry.id!r} holds a line break, a tab or an invisible character"
        )
    if draft.family is None and _PLAIN_PLACEHOLDER.search(entry.id):
        raise blame("id", "the id has a {column}, but the quantity has no for_each table")
    if entry.given is None and entry.question is None:
        raise blame("question", f"{entry.id!r} needs a question, or a given value")
    if entry.given and (entry.known or entry.relative_to or entry.library):
        raise blame(
            "given",
            "a given quantity is not asked, so it has no known or relative_to, and no library",
        )
    lower = _number(draft, "min", entry.min) if entry.min else None
    upper = _number(draft, "max", entry.max) if entry.max else None
    scale = _SCALES.get((entry.scale or "").lower())
    if entry.scale and not scale:
        raise blame("scale", f"this should be 'linear', 'log' or 'logit', not {entry.scale!r}")
    support = support_of(entry.unit, scale, lower, upper, blame)
    return Quantity(
        id=entry.id,
        question=entry.question or "",
        unit=standard_unit(entry.unit),
        support=support,
        evidence=evidence,
        library=library,
        given=_given(entry.given, draft, support) if entry.given else None,
        known=_value(draft, "known", entry.known, support) if entry.known else None,
        relative_to=entry.relative_to,
        panel=draft.panel,
        family=draft.family,
        attributes=draft.attributes,
    )


def _number(draft: Draft, key: str, text: str) -> float:
    percent_allowed = is_probability(draft.entry.unit)
    if is_percent(draft.entry.unit):
        text = text.removesuffix("%")
    try:
        return parse_number(text, points_may_group=False, percent_allowed=percent_allowed)
    except ValueError as error:
        raise draft.blame(key, str(error)) from None


def _value(draft: Draft, key: str, text: str, support: Support) -> float:
    if (value := _number(draft, key, text)) not in support:
        raise draft.blame(key, out_of_bounds(value, support, draft.entry.unit))
    return value


def _given(entry: GivenEntry, draft: Draft, support: Support) -> Given:
    written = entry.model_dump(exclude_none=True, exclude={"source"})
    kind: Any = _GIVEN_SHAPES.get(tuple(written))
    if kind is None:
        raise draft.blame("given", "give one number, {low, estimate, high} or {min, mode, max}")
    values = [_value(draft, "given", text, support) for text in written.values()]
    if values != sorted(values):
        raise draft.blame("given", f"out of order: {' ≤ '.join(written)} must hold")
    return Given(kind, (values[0], values[len(values) // 2], values[-1]), entry.source or "")
