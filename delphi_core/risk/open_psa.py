"""Reads a fault tree in the Open-PSA Model Exchange Format."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from xml.etree.ElementTree import Element

from delphi_core.errors import BadInput
from delphi_core.risk.open_psa_definitions import Definition, Definitions, content
from delphi_core.risk.open_psa_values import Expression, read_values

MAX_TOP_GATES = 200
_REFERENCES = ("event", "gate", "basic-event", "house-event")
# The least and the greatest number of inputs.
_CONNECTIVES = {
    "and": (1, math.inf),
    "or": (1, math.inf),
    "nand": (1, math.inf),
    "nor": (1, math.inf),
    "atleast": (1, math.inf),
    "not": (1, 1),
    "xor": (2, 2),
}


@dataclass(frozen=True)
class Gate:
    """An input is a basic event's name, or another gate's number. `and` of nothing is true."""

    connective: str
    inputs: tuple[str | int, ...] = ()
    at_least: int = 0


@dataclass(frozen=True)
class FaultTree:
    # Its files, for messages.
    place: str
    # The gates that no other uses, by name.
    tops: dict[str, int]
    # Each gate comes after those that it uses.
    gates: dict[int, Gate]
    # The files' value for each basic event that has one.
    values: dict[str, Expression]


def read_fault_tree(paths: Sequence[Path]) -> FaultTree:
    definitions, place = Definitions(paths), ", ".join(map(str, paths))
    gates = dict(_gates(definitions))
    uses = {
        number: [used for used in gate.inputs if isinstance(used, int)]
        for number, gate in gates.items()
    }
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        named = next(number for number in error.args[1] if number < len(definitions.all))
        raise definitions.all[named].error("it is one of its own inputs") from None
    used = {number for numbers in uses.values() for number in numbers}
    tops = {e.name: e.number for e in definitions.all if e.kind == "gate" and e.number not in used}
    if not tops:
        raise BadInput(f"{place}: there is no gate. If the gates are in another file, name both.")
    if len(tops) > MAX_TOP_GATES:
        raise BadInput(f"{place}: over the limit of {MAX_TOP_GATES:,} top gates.")
    return FaultTree(place, tops, {n: gates[n] for n in order}, read_values(definitions))


def _gates(definitions: Definitions) -> Iterator[tuple[int, Gate]]:
    """Gates and house events by position; formulas nested in them take further numbers."""
    pending = [
        (owner.number, owner.body, owner)
        for owner in definitions.all
        if owner.kind in ("gate", "house-event")
    ]
    spare = len(definitions.all)
    while pending:
        number, formula, owner = pending.pop()
        if formula is None or formula.tag == "constant" or owner.kind == "house-event":
            yield number, _constant(formula, owner)
            continue
        operands = [formula] if formula.tag in _REFERENCES else content(formula)
        inputs: list[str | int] = []
        for operand in operands:
            if operand.tag in _REFERENCES:
                inputs.append(_resolve(operand, owner, definitions))
            else:
                pending.append((spare, operand, owner))
                inputs.append(spare)
                spare += 1
        yield number, _gate(formula, tuple(inputs), owner)


def _gate(formula: Element, inputs: tuple[str | int, ...], owner: Definition) -> Gate:
    connective = "and" if formula.tag in _REFERENCES else formula.tag
    if connective not in _CONNECTIVES:
        raise owner.error(f"<{connective}> is not supported")
    least, most = _CONNECTIVES[connective]
    if not least <= len(inputs) <= most:
        wanted = least if least == most else f"at least {least}"
        raise owner.error(f"<{connective}> has {len(inputs)} inputs and takes {wanted}")
    if connective != "atleast":
        return Gate(connective, inputs)
    needed = formula.get("min", "").strip()
    if not (needed.isdecimal() and 1 <= float(needed) <= len(inputs)):
        raise owner.error(f"min={needed!r} must be from 1 to its {len(inputs)} inputs")
    if len(set(inputs)) < len(inputs):
        raise owner.error("<atleast> lists an input twice")
    return Gate(connective, inputs, int(float(needed)))


def _resolve(reference: Element, owner: Definition, definitions: Definitions) -> str | int:
    name, kind = reference.get("name", "").strip(), reference.get("type", reference.tag)
    found = definitions.find(reference, owner.scope)
    if found is None:
        if not name or kind not in ("event", "basic-event"):
            raise owner.error(f"the {kind} {name!r} is not defined")
        return name
    if kind not in ("event", found.kind):
        raise owner.error(f"{name} is a {found.kind}, not a {kind}")
    return found.name if found.kind == "basic-event" else found.number


def _constant(element: Element | None, owner: Definition) -> Gate:
    if element is not None and element.tag != "constant":
        raise owner.error(f"<{element.tag}> is not supported")
    # The format makes a house event without a value false.
    value = "false" if element is None else element.get("value", "").strip()
    if value not in ("true", "false"):
        raise owner.error(f"a constant is true or false, not {value!r}")
    return Gate("and" if value == "true" else "or")
