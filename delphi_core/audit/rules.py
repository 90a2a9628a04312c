"""A suite is a table with the rules that it must meet. Each rule is one expectation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars

# The column of every suite's table that names a row to the user.
NAME = "name"


@dataclass(frozen=True)
class Rule:
    text: str
    # A class of `great_expectations.expectations`, and its arguments.
    expectation: str
    arguments: Mapping[str, Any]
    # The columns that are shown beside the name of a row that breaks the rule.
    shown: tuple[str, ...] = ()


@dataclass(frozen=True)
class Suite:
    name: str
    table: "polars.DataFrame"
    rules: Sequence[Rule]


def row_count(text: str, least: int, most: int | None = None) -> Rule:
    """Every other rule holds on an empty table, so a suite that expects rows needs this one."""
    return Rule(text, "ExpectTableRowCountToBeBetween", {"min_value": least, "max_value": most})


def present(*columns: str) -> list[Rule]:
    return [
        Rule(f"{column} is not missing", "ExpectColumnValuesToNotBeNull", {"column": column})
        for column in columns
    ]


def unique(text: str, column: str = NAME) -> Rule:
    return Rule(text, "ExpectColumnValuesToBeUnique", {"column": column})


def between(
    text: str, column: str, least: float | None, most: float | None, shown: Sequence[str] = ()
) -> Rule:
    arguments = {"column": column, "min_value": least, "max_value": most}
    return Rule(text, "ExpectColumnValuesToBeBetween", arguments, tuple(shown) or (column,))


def equal(text: str, found: str, expected: str) -> Rule:
    arguments = {"column_A": found, "column_B": expected}
    return Rule(text, "ExpectColumnPairValuesToBeEqual", arguments, (found, expected))


def ascending(*columns: str) -> list[Rule]:
    """Each column is at most the next, in the rows that have both."""
    return [
        Rule(
            f"{lesser} ≤ {greater}",
            "ExpectColumnPairValuesAToBeGreaterThanB",
            {
                "column_A": greater,
                "column_B": lesser,
                "or_equal": True,
                "ignore_row_if": "either_value_is_missing",
            },
            (lesser, greater),
        )
        for lesser, greater in pairwise(columns)
    ]
