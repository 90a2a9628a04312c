"""Reads a discrete Bayesian network in BIF, with pgmpy, and checks what pgmpy lets through."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from delphi_core.errors import BadInput, require_among
from delphi_core.files.text import read_text
from delphi_core.stats.distribution import Floats

MAX_VARIABLES = 2_000
MAX_TABLE_CELLS = 30_000_000
# Published tables are rounded: three states of 0.333 are accepted, and rescaled.
_ROW_TOLERANCE = 1.001e-3
_COMMENT = re.compile(r'(?P<quoted>"[^"\n]*")|/\*.*?\*/|//[^\n]*', re.DOTALL)
_TABLE = re.compile(r"\bprobability\s*\((?P<head>[^(){}]*)\)\s*(?P<body>\{[^{}]*\})")
_DEFAULT_ROW = re.compile(r"(?<=[{;])\s*default\s([^;]*);")


@dataclass(frozen=True)
class Variable:
    states: tuple[str, ...]
    parents: tuple[str, ...]
    # An axis for each parent, then one for the variable's own states.
    table: Floats


@dataclass(frozen=True)
class Network:
    path: Path
    variables: dict[str, Variable]

    def variable(self, name: str, place: str) -> Variable:
        require_among(name, self.variables, f"{place}: {self.path.name} has no variable")
        return self.variables[name]

    def state_index(self, name: str, state: str, place: str) -> int:
        states = self.variable(name, place).states
        if state not in states:
            raise BadInput(f"{place}: {name} has no state {state!r}, only {', '.join(states)}.")
        return states.index(state)


def read_network(path: Path) -> Network:
    text, defaults = _set_defaults_aside(path)
    reader = _parse(path, text)
    declared = Counter(reader.variable_names)
    if not declared:
        raise BadInput(f"{path}: this is not a BIF network: it declares no variable.")
    for name, times in declared.items():
        if times > 1 or name not in reader.variable_cpds:
            cause = "it is declared twice" if times > 1 else "it has no probability table"
            raise BadInput(f"{path}, variable {name}: {cause}.")
    if sum(values.size for values in reader.variable_cpds.values()) > MAX_TABLE_CELLS:
        raise BadInput(f"{path}: its tables are over the limit of {MAX_TABLE_CELLS:,} cells.")
    variables = {
        name: _variable(reader, name, defaults.get(name.lower()), f"{path}, variable {name}")
        for name in declared
    }
    # pgmpy keeps the last of two tables or rows without a word.
    tables = len(re.findall(r"\bprobability\s*\(", reader.network))
    rows = sum(
        reader.variable_cpds[name].any(axis=0).sum()
        for name, each in variables.items()
        if each.parents
    )
    if tables > len(variables) or len(re.findall(r"\)\s*[0-9.]", reader.network)) > rows:
        raise BadInput(f"{path}: a probability table, or a row of one, is given twice or is all 0.")
    try:
        TopologicalSorter({name: each.parents for name, each in variables.items()}).prepare()
    except CycleError as error:
        raise BadInput(f"{path}: the arcs form a cycle, {' → '.join(error.args[1])}.") from None
    return Network(path, variables)


@cache
def _with_kept_grammars(reader: Any) -> Any:
    """pgmpy builds its grammars for every file, which takes far longer than reading one."""
    names = ("get_variable_grammar", "get_probability_grammar")
    kept = {name: staticmethod(cache(partial(getattr(reader, name), None))) for name in names}
    return type(reader.__name__, (reader,), kept)


def _set_defaults_aside(path: Path) -> tuple[str, dict[str, list[float]]]:
    """pgmpy would take a `default` row for the whole table. They are by lower-case variable."""
    defaults: dict[str, list[float]] = {}

    def without_default(block: re.Match[str]) -> str:
        head, bar, _ = block["head"].replace('"', " ").partition("|")
        name = head.strip() if bar else "".join(head.split()[:1])
        if not (rows := _DEFAULT_ROW.findall(block["body"])):
            return block[0]
        if len(rows) > 1 or re.search(r"[{;]\s*table\s", block["body"]):
            raise BadInput(f"{path}, variable {name}: `default` is given twice, or with `table`.")
        try:
            defaults[name.lower()] = list(map(float, rows[0].replace(",", " ").split()))
        except ValueError:
            raise BadInput(f"{path}, variable {name}: its `default` must hold numbers.") from None
        return f"probability ({block['head']}) {_DEFAULT_ROW.sub('', block['body'])}"

    text = _COMMENT.sub(lambda found: found["quoted"] or " ", read_text(path))
    return _TABLE.sub(without_default, text), defaults


def _parse(path: Path, text: str) -> Any:
    # pgmpy ends a block only at a brace that is followed at once by a line end.
    text = "".join(f"{line.strip()}\n" for line in text.split("\n"))
    if len(re.findall(r"^variable\b", text, re.MULTILINE)) > MAX_VARIABLES:
        raise BadInput(f"{path}: over the limit of {MAX_VARIABLES:,} variables.")
    try:
        from pgmpy.readwrite import BIFReader
    except ImportError:
        raise BadInput(
            f"{path}: a network needs an extra. In your clone, run: pip install '.[networks]'"
        ) from None
    try:
        return _with_kept_grammars(BIFReader)(string=text)
    except KeyError as error:
        raise BadInput(f"{path}: the variable {error} is used but not declared.") from None
    except (ValueError, TypeError, IndexError, AttributeError, MemoryError):
        raise BadInput(
            f"{path}: this cannot be read as BIF. Check that every row names declared states of "
            "the parents, and has one number, such as 0.25, for each state."
        ) from None


def _variable(reader: Any, name: str, default: list[float] | None, place: str) -> Variable:
    states, parents = tuple(reader.variable_states[name]), tuple(reader.variable_parents[name])
    if len(set(states)) < len(states) or len(set(parents)) < len(parents):
        raise BadInput(f"{place}: a state or a parent is listed twice.")
    for parent in set(parents) - reader.variable_states.keys():
        raise BadInput(f"{place}: its parent {parent!r} is not declared.")
    shape = [len(reader.variable_states[each]) for each in (*parents, name)]
    values = reader.variable_cpds[name]
    if values.size != math.prod(shape):
        raise BadInput(f"{place}: its table has {values.size} numbers, not {math.prod(shape)}.")
    table = values.T.reshape(shape)
    if default is not None:
        if len(default) != len(states):
            raise BadInput(f"{place}: its `default` has {len(default)} numbers, not {len(states)}.")
        # pgmpy leaves the rows that are not written at 0.
        table = np.where(table.any(axis=-1, keepdims=True), table, default)
    totals = table.sum(axis=-1, keepdims=True)
    valid = (np.abs(totals - 1) <= _ROW_TOLERANCE) & (table >= 0)
    if not valid.all():
        row = tuple(np.argwhere(~valid)[0][:-1])
        given = ", ".join(reader.variable_states[p][n] for p, n in zip(parents, row, strict=True))
        raise BadInput(
            f"{place}: the row ({given}) must hold probabilities that sum to 1; its sum is "
            f"{totals[row].item():.6g}."
        )
    return Variable(states, parents, table / totals)
