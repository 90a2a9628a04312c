"""Reads a fault tree in the Open-PSA Model Exchange Format."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from delphi_core.errors import BadInput
from delphi_core.files.text import read_bytes

MAX_CONTAINER_DEPTH = 20
_PASSED_OVER = ("label", "attributes")
_CONTAINERS = ("define-fault-tree", "define-component", "model-data")
_DEFINITIONS = ("define-gate", "define-basic-event", "define-house-event")
_REFERENCES = ("event", "gate", "basic-event", "house-event")
# The least and the greatest number of inputs.
_CONNECTIVES = {
    "and": (1, math.inf),
    "or": (1, math.inf),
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
    path: Path
    name: str
    top: int
    # Each gate comes after those that it uses.
    gates: dict[int, Gate]
    # The file's value for each basic event that has one.
    probabilities: dict[str, float]


@dataclass(frozen=True)
class _Definition:
    kind: str
    name: str
    scope: tuple[str, ...]
    body: Element | None


def read_fault_tree(path: Path) -> FaultTree:
    try:
        root = ElementTree.fromstring(read_bytes(path))
    except DefusedXmlException:
        raise BadInput(f"{path}: XML entities are not expanded. Write their text out.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise BadInput(f"{path}: this is not well-formed XML: {error}.") from None
    if root.tag != "opsa-mef":
        raise BadInput(f"{path}: an Open-PSA file starts with <opsa-mef>, not <{root.tag}>.")
    return _Reader(path).read(root)


def _content(element: Element) -> list[Element]:
    return [child for child in element if child.tag not in _PASSED_OVER]


@dataclass
class _Reader:
    path: Path
    definitions: list[_Definition] = field(default_factory=list)
    # Positions in `definitions`, by full path and, for public ones, by name alone.
    index: dict[tuple[str, ...], int] = field(default_factory=dict)

    def read(self, root: Element) -> FaultTree:
        self._collect(root, (), private=False)
        gates = dict(self._gates())
        uses = {
            number: [used for used in gate.inputs if isinstance(used, int)]
            for number, gate in gates.items()
        }
        try:
            order = list(TopologicalSorter(uses).static_order())
        except CycleError as error:
            cycle = [self.definitions[n].name for n in error.args[1] if n < len(self.definitions)]
            raise self._error(f"gate {cycle[0]}", "it is one of its own inputs") from None
        used = {number for numbers in uses.values() for number in numbers}
        tops = [
            n for n, each in enumerate(self.definitions) if each.kind == "gate" and n not in used
        ]
        if len(tops) != 1:
            found = ", ".join(self.definitions[number].name for number in tops[:5]) or "none"
            raise self._error("top gate", f"one gate must be used by no other; found {found}")
        probabilities = {
            each.name: self._probability(each.name, each.body)
            for each in self.definitions
            if each.kind == "basic-event" and each.body is not None
        }
        name = self.definitions[tops[0]].name
        return FaultTree(self.path, name, tops[0], {n: gates[n] for n in order}, probabilities)

    def _error(self, place: str, cause: str) -> BadInput:
        return BadInput(f"{self.path}, {place}: {cause}.")

    def _collect(self, container: Element, scope: tuple[str, ...], private: bool) -> None:
        place = ".".join(scope) or f"<{container.tag}>"
        for element in _content(container):
            if element.tag not in (*_CONTAINERS, *_DEFINITIONS):
                raise self._error(place, f"<{element.tag}> is not supported")
            name = element.get("name", "").strip()
            if not name and element.tag != "model-data":
                raise self._error(place, f"a <{element.tag}> has no name")
            hidden = element.get("role", "private" if private else "public") == "private"
            if element.tag in _DEFINITIONS:
                self._define(element, name, scope, hidden)
            elif len(scope) == MAX_CONTAINER_DEPTH or container.tag == "model-data":
                raise self._error(place, f"<{element.tag}> is nested too deeply")
            else:
                self._collect(element, (*scope, name) if name else scope, hidden)

    def _define(self, element: Element, name: str, scope: tuple[str, ...], private: bool) -> None:
        kind, body = element.tag.removeprefix("define-"), _content(element)
        if len(body) > 1 or (kind == "gate" and not body):
            raise self._error(f"{kind} {name}", f"it has {len(body)} definitions and needs one")
        for key in {(*scope, name), (*scope, name) if private else (name,)}:
            if self.index.setdefault(key, len(self.definitions)) != len(self.definitions):
                raise self._error(f"{kind} {name}", "this name is defined twice")
        shown = ".".join((*scope, name)) if private else name
        self.definitions.append(_Definition(kind, shown, scope, body[0] if body else None))

    def _gates(self) -> Iterator[tuple[int, Gate]]:
        """Gates and house events by position; formulas nested in them take further numbers."""
        pending = [
            (number, owner.body, owner)
            for number, owner in enumerate(self.definitions)
            if owner.kind != "basic-event"
        ]
        spare = len(self.definitions)
        while pending:
            number, formula, owner = pending.pop()
            place = f"{owner.kind} {owner.name}"
            if formula is None or formula.tag == "constant" or owner.kind == "house-event":
                yield number, self._constant(formula, place)
                continue
            operands = [formula] if formula.tag in _REFERENCES else _content(formula)
            inputs: list[str | int] = []
            for operand in operands:
                if operand.tag in _REFERENCES:
                    inputs.append(self._resolve(operand, owner.scope, place))
                else:
                    pending.append((spare, operand, owner))
                    inputs.append(spare)
                    spare += 1
            yield number, self._gate(formula, tuple(inputs), place)

    def _gate(self, formula: Element, inputs: tuple[str | int, ...], place: str) -> Gate:
        connective = "and" if formula.tag in _REFERENCES else formula.tag
        if connective not in _CONNECTIVES:
            raise self._error(place, f"<{connective}> is not supported")
        least, most = _CONNECTIVES[connective]
        if not least <= len(inputs) <= most:
            wanted = least if least == most else f"at least {least}"
            raise self._error(place, f"<{connective}> has {len(inputs)} inputs and takes {wanted}")
        if connective != "atleast":
            return Gate(connective, inputs)
        needed = formula.get("min", "").strip()
        if not (needed.isdecimal() and 1 <= float(needed) <= len(inputs)):
            raise self._error(place, f"min={needed!r} must be from 1 to its {len(inputs)} inputs")
        if len(set(inputs)) < len(inputs):
            raise self._error(place, "<atleast> lists an input twice")
        return Gate(connective, inputs, int(float(needed)))

    def _resolve(self, reference: Element, scope: tuple[str, ...], place: str) -> str | int:
        name, kind = reference.get("name", "").strip(), reference.get("type", reference.tag)
        # The nearest container wins.
        keys = [
            (*scope[:depth], *parts)
            for depth in range(len(scope), -1, -1)
            for parts in ([name], name.split("."))
        ]
        number = next((self.index[key] for key in keys if key in self.index), None)
        if number is None:
            if not name or kind not in ("event", "basic-event"):
                raise self._error(place, f"the {kind} {name!r} is not defined")
            return name
        found = self.definitions[number]
        if kind not in ("event", found.kind):
            raise self._error(place, f"{name} is a {found.kind}, not a {kind}")
        return found.name if found.kind == "basic-event" else number

    def _constant(self, element: Element | None, place: str) -> Gate:
        if element is not None and element.tag != "constant":
            raise self._error(place, f"<{element.tag}> is not supported")
        # The format makes a house event without a value false.
        value = "false" if element is None else element.get("value", "").strip()
        if value not in ("true", "false"):
            raise self._error(place, f"a constant is true or false, not {value!r}")
        return Gate("and" if value == "true" else "or")

    def _probability(self, name: str, element: Element) -> float:
        place, text = f"basic-event {name}", element.get("value", "")
        if element.tag != "float":
            raise self._error(place, f"<{element.tag}> is not supported; give a <float>")
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not 0 <= value <= 1:
            raise self._error(place, f"{text!r} is not a probability from 0 to 1, such as 0.25")
        return value
