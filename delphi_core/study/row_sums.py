"""Finds the rows of `for_each` families that a `sum` or a row output runs through."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.cells import parse_number
from delphi_core.files.text import key_name, tidy
from delphi_core.grouping import grouped
from delphi_core.study.values import Quantity

_COLUMN = re.compile(r"\{([^{}]+)\}")
_ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}


@dataclass(frozen=True)
class RegisterRow:
    """A row is known by the cells in its ids, so that families over one table share it."""

    cells: frozenset[tuple[str, str]]
    label: str = field(compare=False)


def columns_in(pattern: str) -> set[str]:
    return set(map(key_name, _COLUMN.findall(pattern)))


def could_name(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(".+".join(map(re.escape, _COLUMN.split(pattern)[::2])), name))


def row_label(member: Quantity) -> str:
    """The row's part of a family member's id: V7 for `breach_V7`."""
    family = member.family or ""
    return _filled(family[family.find("{") : family.rfind("}") + 1], member, member.id)


def register_row(member: Quantity) -> RegisterRow:
    cells = ((column, member.attributes[column]) for column in columns_in(member.family or ""))
    return RegisterRow(frozenset(cells), row_label(member))


class Families:
    def __init__(self, quantities: Iterable[Quantity]) -> None:
        self.members = grouped((q.family, q) for q in quantities if q.family is not None)
        self.by_id = {member.id: member for family in self.members.values() for member in family}

    def add(
        self, pattern: str, names: Sequence[str], place: str
    ) -> dict[str, dict[str, str | float]]:
        """Make a family of the output `pattern`, and return `rows` by its members' names.

        If its formula names no family, it has the rows of one whose id has the same columns.
        """
        if not self.members.keys() & set(names):
            alike = [name for name in self.members if columns_in(name) == columns_in(pattern)]
            if not alike:
                raise BadInput(
                    f"{place}: an output for each row needs a for_each quantity, in its formula "
                    "or with the same {column} in its id."
                )
            names = [*names, max(alike, key=lambda name: len(self.members[name]))]
        rows, members = {}, []
        for name, row in self.rows(names, place).items():
            leader = self.by_id[name]
            member = Quantity(
                _filled(pattern, leader, place), "", family=pattern, attributes=leader.attributes
            )
            if member.id in rows:
                raise BadInput(
                    f"{place}: several rows of {leader.family} would have the output {member.id}. "
                    "Put a {column} in its name that tells them apart."
                )
            rows[member.id] = row
            members.append(member)
        self.members[pattern] = members
        self.by_id |= {member.id: member for member in members}
        return rows

    def rows(self, names: Sequence[str], place: str) -> dict[str, dict[str, str | float]]:
        """For each member of the largest family named, what each pattern stands for in its row.

        A family's pattern stands for a quantity's id, and a bare `{column}` for a number.
        """
        patterns = [name for name in dict.fromkeys(names) if _COLUMN.search(name)]
        columns = [name for name in patterns if name not in self.members]
        for name in columns:
            if not _COLUMN.fullmatch(name):
                hint = suggestion(name, self.members)
                raise BadInput(f"{place}: no for_each quantity has the id {name!r}.{hint}")
        families = [name for name in patterns if name in self.members]
        if not families:
            raise BadInput(
                f"{place}: sum needs the id of a for_each quantity, as in sum(cost_{{supplier}})."
            )
        leaders = max((self.members[name] for name in families), key=len)
        rows: dict[str, dict[str, str | float]] = {
            leader.id: {name: _number(leader, name[1:-1], place) for name in columns}
            for leader in leaders
        }
        for family in families:
            for leader, partner in self._partners(leaders, family, place).items():
                rows[leader][family] = partner
        return rows

    def _partners(self, leaders: list[Quantity], family: str, place: str) -> Mapping[str, str]:
        columns = _COLUMN.findall(family)

        def cells(quantity: Quantity) -> tuple[str, ...]:
            return tuple(_cell(quantity, column, place) for column in columns)

        by_cells = {cells(member): member.id for member in self.members[family]}
        if unmatched := by_cells.keys() ^ set(map(cells, leaders)):
            raise BadInput(
                f"{place}: {leaders[0].family} and {family} have different rows: only one of them "
                f"has {', '.join(min(unmatched))!r}."
            )
        return {leader.id: by_cells[cells(leader)] for leader in leaders}


def _filled(pattern: str, member: Quantity, place: str) -> str:
    return tidy(_COLUMN.sub(lambda found: _cell(member, found[1], place), pattern))


def _cell(quantity: Quantity, column: str, place: str) -> str:
    if key_name(column) not in quantity.attributes:
        hint = suggestion(column, quantity.attributes)
        raise BadInput(f"{place}: the row of {quantity.id} has no column {column!r}.{hint}")
    return quantity.attributes[key_name(column)]


def _number(quantity: Quantity, column: str, place: str) -> float:
    cell = _cell(quantity, column, place)
    if cell.casefold() in _ANSWERS:
        return _ANSWERS[cell.casefold()]
    try:
        return parse_number(cell, points_may_group=True, percent_allowed=True)
    except ValueError as error:
        raise BadInput(f"{place}: column {column} in the row of {quantity.id}: {error}.") from None
