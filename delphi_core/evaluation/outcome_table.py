"""Reads a table of what happened, and finds the estimate that was in force for each row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from delphi_core.errors import BadInput, suggestion
from delphi_core.evaluation.columns import check_header
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, read_table
from delphi_core.formatting import PROBABILITY
from delphi_core.grouping import grouped
from delphi_core.stats.scoring import are_outcomes, covers
from delphi_core.store.warehouse import Connection
from delphi_core.study.units import number_in, standard_unit

MAX_ROWS = 100_000
_REQUIRED = ("quantity", "value", "as_of")
_WORDS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
# Finding the nearest name takes a pass over all names.
_MOST_HINTS = 20
_SPELLS = """
    SELECT
        e.quantity, timezone('UTC', valid_from)::DATE, timezone('UTC', valid_to)::DATE, e.unit,
        e.result_id, source, override_expires, [e.estimate, e.p05, e.p95],
        if(r.given IS NULL, 'panel', 'given'), [r.estimate, r.p05, r.p95]
    FROM estimates e JOIN results r USING (result_id) WHERE e.study = ? ORDER BY r.seq"""
_MODELS = """
    SELECT DISTINCT result_id, replies.model FROM results JOIN replies USING (elicitation_id)
    WHERE experiment = '' AND seat <> 'mediator'"""
_RENAMES = """
    SELECT quantity, former_id FROM renames WHERE study = ? AND experiment = '' ORDER BY seq"""


@dataclass(frozen=True)
class ScoredRow:
    """A row of the table, beside the estimate that was in force at the end of its day (UTC)."""

    row: int
    quantity: str
    as_of: date
    value: float
    unit: str
    estimate: float
    p05: float
    p95: float
    source: str
    estimated_on: date
    result_id: str
    is_event: bool
    # Whether the value lies from p05 to p95. None for an event.
    covered: bool | None


@dataclass(frozen=True)
class UnscoredRow:
    row: int
    quantity: str
    as_of: date
    reason: str


@dataclass(frozen=True)
class _Spell:
    """The days through which a result stood. Numbers are the estimate, p05 and p95."""

    quantity: str
    start: date
    end: date | None
    unit: str
    result_id: str
    source: str
    override_expires: date | None
    numbers: Sequence[float]
    # What lies under any override.
    own_source: str
    own_numbers: Sequence[float]

    def holds_on(self, day: date) -> bool:
        return self.start <= day and (self.end is None or day < self.end)

    def on(self, day: date) -> tuple[str, Sequence[float]]:
        """An override can run out between two runs."""
        if self.override_expires and self.override_expires < day:
            return self.own_source, self.own_numbers
        return self.source, self.numbers


def read_outcomes(path: Path, encoding: str) -> list[Row]:
    table = read_table(path, required=_REQUIRED, encoding=encoding)
    check_header(table, (*_REQUIRED, "unit"))
    if len(table.rows) > MAX_ROWS:
        raise BadInput(f"{path}: {len(table.rows):,} rows are over the limit of {MAX_ROWS:,}.")
    return table.rows


def match_outcomes(
    db: Connection, study: str, rows: Sequence[Row]
) -> tuple[list[ScoredRow], list[UnscoredRow]]:
    histories = _histories(db, study)
    spellings = grouped((name.casefold(), name) for name in histories)
    scored, in_words = [], set()
    unscored: list[UnscoredRow] = []
    seen: dict[tuple[str, date], Row] = {}
    for row, name, day in _keyed(rows, spellings):
        history = histories.get(name, [])
        if (
            first := seen.setdefault((history[-1].quantity if history else name, day), row)
        ) is not row:
            cause = f"row {first.position} already says what became of {quoted(name)} as of {day}"
            raise row.error("quantity", f"{cause}. Keep one row")
        spell = next((one for one in reversed(history) if one.holds_on(day)), None)
        if not history:
            hint = suggestion(name, histories) if len(unscored) < _MOST_HINTS else ""
            reason = f"{study} has never had an estimate of it.{hint}"
        elif spell is None:
            is_early = day < history[0].start
            first_day = f"Its first estimate is of {history[0].start}."
            reason = first_day if is_early else "It had been removed from the study."
        elif not (reason := _obstacle(row, spell, history[-1].unit)):
            scored.append(_scored(row, name, day, spell))
            in_words |= {row.position} if row.text("value").casefold() in _WORDS else set()
            continue
        unscored.append(UnscoredRow(row.position, name, day, reason))
    chances = {one.row: one.value for one in scored if one.unit == PROBABILITY}
    events = chances.keys() if are_outcomes(chances.values()) else in_words
    return [
        replace(one, is_event=True, covered=None) if one.row in events else one for one in scored
    ], unscored


def models_behind(db: Connection, rows: Sequence[ScoredRow]) -> tuple[str, ...]:
    used = {row.result_id for row in rows}
    found = db.execute(_MODELS).fetchall()
    return tuple(sorted({model for result, model in found if result in used}))


def _keyed(
    rows: Sequence[Row], spellings: Mapping[str, Sequence[str]]
) -> Iterator[tuple[Row, str, date]]:
    for row in rows:
        name = row.filled("quantity")
        if (day := row.date("as_of")) is None:
            raise row.error("as_of", "the cell is empty. Give the day whose estimate is scored")
        known = spellings.get(name.casefold(), ())
        yield row, known[0] if len(known) == 1 else name, day


def _histories(db: Connection, study: str) -> dict[str, list[_Spell]]:
    """Each id's results, oldest first, with those from before and after any change of id."""
    spells = [_Spell(*row) for row in db.execute(_SPELLS, [study]).fetchall()]
    histories = grouped((spell.quantity, spell) for spell in spells)
    for new, former in db.execute(_RENAMES, [study]).fetchall():
        before = histories.get(former, [])
        after = [one for one in histories.get(new, []) if one not in before]
        # An id that was later given to another question keeps that question's results to itself.
        until = after[0].start if after else date.max
        inherited = [one for one in before if one.start <= until and one.end]
        histories[new] = sorted(inherited + after, key=lambda one: one.start)
        if len(inherited) == len(before):
            histories[former] = histories[new]
    return histories


def _obstacle(row: Row, spell: _Spell, unit_now: str) -> str:
    """Why a row cannot be set against its estimate, if it cannot."""
    if not row.text("value"):
        return "The value is empty."
    stated = row.text("unit")
    if stated and standard_unit(stated).casefold().split() != spell.unit.casefold().split():
        return f"The estimate was in {spell.unit}, and the value is in {stated}."
    if not stated and spell.unit != unit_now:
        return (
            f"The estimate was in {spell.unit}, and is now in {unit_now}. Give the value in "
            f"{spell.unit}, and say so in a column named unit."
        )
    return ""


def _scored(row: Row, name: str, day: date, spell: _Spell) -> ScoredRow:
    word = _WORDS.get(row.text("value").casefold()) if spell.unit == PROBABILITY else None
    value = number_in(row, "value", spell.unit) if word is None else word
    assert value is not None
    source, (estimate, low, high) = spell.on(day)
    return ScoredRow(
        row=row.position,
        quantity=name,
        as_of=day,
        value=value,
        unit=spell.unit,
        estimate=estimate,
        p05=low,
        p95=high,
        source=source,
        estimated_on=spell.start,
        result_id=spell.result_id,
        is_event=False,
        covered=covers(low, high, value),
    )
