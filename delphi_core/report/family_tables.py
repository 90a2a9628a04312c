"""The quantities that `for_each` made, laid out again as the table that they came from."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from delphi_core.estimates.result import ResultRecord
from delphi_core.files.text import key_name
from delphi_core.grouping import grouped
from delphi_core.study.values import Quantity, Study

_COLUMN = re.compile(r"\{([^{}]+)\}")
# More would not fit across a page.
_MOST_SIDE_BY_SIDE = 3


@dataclass(frozen=True)
class TableLine:
    # The row's part of the ids.
    key: str
    # What people call the row, if the table says.
    name: str
    # One of each family.
    quantities: tuple[str, ...]


@dataclass(frozen=True)
class FamilyTable:
    families: tuple[str, ...]
    lines: list[TableLine]


def family_key(pattern: str) -> str:
    """A family's id with its columns spelt as the record spells them."""
    return _COLUMN.sub(lambda column: f"{{{key_name(column[1])}}}", pattern)


def family_tables(results: Mapping[str, ResultRecord], study: Study | None) -> list[FamilyTable]:
    """Families with the same rows stand side by side."""
    members: Mapping[str, Sequence[Quantity | ResultRecord]] = (
        grouped((each.family, each) for each in study.quantities if each.family)
        if study
        else _recognised(results)
    )
    by_rows = grouped(
        (tuple(tuple(sorted(one.attributes.items())) for one in rows), family)
        for family, rows in members.items()
    )
    return [
        FamilyTable(families, _lines(families[0], [members[family] for family in families]))
        for alike in by_rows.values()
        for first in range(0, len(alike), _MOST_SIDE_BY_SIDE)
        if (families := tuple(alike[first : first + _MOST_SIDE_BY_SIDE]))
    ]


def _recognised(results: Mapping[str, ResultRecord]) -> dict[str, list[ResultRecord]]:
    """The record holds each result's row, but not its family. That is the pattern most ids fit."""
    fitting = {
        name: [
            f"{{{column}}}".join(name.rsplit(cell, 1))
            for column, cell in result.attributes.items()
            if cell and cell in name
        ]
        for name, result in results.items()
    }
    uses = Counter(pattern for patterns in fitting.values() for pattern in patterns)
    return grouped(
        (pattern, results[name])
        for name, patterns in fitting.items()
        if patterns and uses[pattern := max(patterns, key=uses.__getitem__)] > 1
    )


def _lines(family: str, members: Sequence[Sequence[Quantity | ResultRecord]]) -> list[TableLine]:
    keys = [key_name(column) for column in _COLUMN.findall(family)]
    others = [column for column in members[0][0].attributes if column not in keys]
    naming = next((c for c in others if any(_is_a_name(c, rows) for rows in members)), "")
    return [
        TableLine(
            " · ".join(row[0].attributes[key] for key in keys),
            row[0].attributes.get(naming, ""),
            tuple(one.id if isinstance(one, Quantity) else one.quantity for one in row),
        )
        for row in zip(*members, strict=True)
    ]


def _is_a_name(column: str, rows: Sequence[Quantity | ResultRecord]) -> bool:
    """A column that is called so, or whose words tell the rows' questions apart."""
    cells = [one.attributes.get(column, "") for one in rows]
    return column == "name" or (
        len(set(cells)) == len(cells) > 1
        and all(
            cell in one.question and any(map(str.isalpha, cell))
            for cell, one in zip(cells, rows, strict=True)
        )
    )
