"""Comparisons that must hold between a study's estimates. They are checked, never enforced."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from delphi_core.errors import BadInput, suggestion
from delphi_core.formatting import number
from delphi_core.store.codec import Record
from delphi_core.study.formula import TOKEN, Term, names_in, parse
from delphi_core.study.row_sums import Families
from delphi_core.study.values import Quantity, Relation, RelationTerm

_ABOUT_EQUAL = 0.05
_MOST_SHOWN = 5
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    # 0.1 + 0.2 <= 0.3 is meant to hold, though as floats it does not.
    "<=": lambda left, right: left <= right or math.isclose(left, right),
    ">=": lambda left, right: left >= right or math.isclose(left, right),
    "<": lambda left, right: left < right and not math.isclose(left, right),
    ">": lambda left, right: left > right and not math.isclose(left, right),
    "==": lambda left, right: math.isclose(left, right, rel_tol=_ABOUT_EQUAL + 1e-12),
}
_OPERATIONS: dict[str, Callable[..., float]] = {
    **_COMPARISONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": math.pow,
    "negative": operator.neg,
    "abs": abs,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "min": min,
    "max": max,
    "sum": lambda *parts: math.fsum(parts),
}
_Bindings = Mapping[str, str | float]


@dataclass(frozen=True, kw_only=True)
class RelationsRecord(Record):
    """A study's relations as a run found them, for those who have only the warehouse."""

    TABLE = "relations"
    study: str
    relations: list[Relation]


@dataclass(frozen=True)
class RelationCheck:
    text: str
    quantities: tuple[str, ...]
    # None where a side is undefined, as after a division by zero.
    left: float | None
    right: float | None
    # None while one of its quantities has no current estimate.
    holds: bool | None

    @property
    def finding(self) -> str:
        if self.holds is None:
            return f"{self.text} cannot be checked until its quantities have current estimates."
        if self.left is None or self.right is None:
            return f"{self.text} is broken: it cannot be computed from the estimates."
        digits = next((n for n in range(3, 10) if number(self.left, n) != number(self.right, n)), 3)
        sides = f"{number(self.left, digits)} on the left and {number(self.right, digits)}"
        state = "holds" if self.holds else "is broken"
        return f"{self.text} {state}: the estimates give {sides} on the right."


def check_relation(relation: Relation, estimates: Mapping[str, float]) -> RelationCheck:
    text, names = relation.text, relation.quantities
    if not all(name in estimates for name in names):
        return RelationCheck(text, names, None, None, None)
    *sides, comparison = relation.terms
    stack: list[float] = []
    try:
        for term in sides:
            if term.kind == "operation":
                stack[-term.arity :] = [float(_OPERATIONS[term.text](*stack[-term.arity :]))]
            else:
                stack.append(estimates[term.text] if term.kind == "quantity" else float(term.text))
    except (ArithmeticError, ValueError):
        return RelationCheck(text, names, None, None, False)
    left, right = stack
    return RelationCheck(text, names, left, right, _COMPARISONS[comparison.text](left, right))


def relation_warnings(broken: Sequence[RelationCheck]) -> list[str]:
    if not broken:
        return []
    findings = " ".join(check.finding for check in broken[:_MOST_SHOWN])
    more = f" So are {len(broken) - _MOST_SHOWN:,} more." if len(broken) > _MOST_SHOWN else ""
    return [
        f"The relation {findings}{more} Nothing was adjusted: reword the questions, ask one "
        "relative_to another, or override an estimate."
    ]


class RelationReader:
    def __init__(self, quantities: Mapping[str, Quantity]) -> None:
        self._quantities, self._families = quantities, Families(quantities.values())
        self._known = quantities.keys() | self._families.members.keys()

    def read(self, text: str, place: str) -> list[Relation]:
        """One that names a `for_each` family outside `sum` stands for a relation in each row."""
        if re.search(r"(?<![<>=])=(?!=)|[≤≥]", re.sub(r"`[^`]*`|\{[^{}]*\}", "", text)):
            raise BadInput(f"{place}: write the comparison as <, <=, >, >= or ==.")
        terms = parse(text, place, self._known)
        if terms[-1].kind != "operation" or terms[-1].text not in _COMPARISONS:
            raise BadInput(f"{place}: a relation is a comparison, such as a <= b or a + b == 1.")
        if not names_in(terms):
            raise BadInput(f"{place}: this relation names no quantity.")
        patterns = [term.text for term in terms if term.kind == "name" and self._is_pattern(term)]
        if patterns and any(term.kind == "sum" for term in terms):
            raise BadInput(f"{place}: a relation is about each row or about a sum, but not both.")
        rows = self._families.rows(patterns, place).values() if patterns else [{}]
        return [Relation(_filled(text, row), (*self._resolved(terms, row, place),)) for row in rows]

    def _is_pattern(self, term: Term) -> bool:
        return "{" in term.text and term.text not in self._quantities

    def _resolved(
        self, terms: Sequence[Term], row: _Bindings, place: str
    ) -> Iterator[RelationTerm]:
        for term in terms:
            if term.kind == "sum":
                rows = self._families.rows(names_in(term.body), place).values()
                for each in rows:
                    yield from self._resolved(term.body, each, place)
                yield RelationTerm("operation", "sum", len(rows))
            elif term.kind == "number":
                yield RelationTerm("number", term.text.replace("_", ""))
            elif term.kind == "name":
                yield self._named(row.get(term.text, term.text), place)
            elif term.text in _OPERATIONS:
                yield RelationTerm("operation", term.text, term.arity)
            else:
                raise BadInput(f"{place}: a relation compares estimates, so it has no {term.text}.")

    def _named(self, name: str | float, place: str) -> RelationTerm:
        if isinstance(name, float):
            return RelationTerm("number", repr(name))
        if name not in self._quantities:
            hint = suggestion(name, sorted(self._known))
            raise BadInput(f"{place}: there is no quantity named {name!r}.{hint}")
        return RelationTerm("quantity", name)


def _filled(text: str, row: _Bindings) -> str:
    def fill(found: re.Match[str]) -> str:
        value = row.get(found["quoted"] or found[0])
        if isinstance(value, str):
            return value if value.isidentifier() else f"`{value}`"
        return found[0] if value is None else f"{value:.15g}"

    return TOKEN.sub(fill, text)
