"""The values of an Open-PSA model's basic events: numbers, parameters and `exponential`."""

import math
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from delphi_core.risk.open_psa_definitions import Definition, Definitions, content

MAX_PARAMETER_DEPTH = 50


@dataclass(frozen=True)
class Exponential:
    rate: "Expression"
    time: "Expression"


@dataclass(frozen=True)
class Expression:
    """A value as the file gives it. None is the mission time."""

    value: float | Exponential | None
    # The parameters that lead to it, outermost first.
    parameters: tuple[str, ...] = ()
    unit: str | None = None


def read_values(definitions: Definitions) -> dict[str, Expression]:
    """The value of each basic event that has one. Parameters that none uses are checked too."""
    reader, values = _ValueReader(definitions), {}
    for each in definitions.all:
        if each.kind == "parameter":
            reader.parameter(each, 0)
        elif each.kind == "basic-event" and each.body is not None:
            expression = values[each.name] = reader.expression(each.body, each, 0)
            if expression.value is None:
                raise each.error("the mission time is not a probability")
            if isinstance(expression.value, float) and expression.value > 1:
                raise each.error(
                    f"'{expression.value:g}' is not a probability from 0 to 1, such as 0.25"
                )
            if expression.unit not in (None, "float", "int", "bool", "demands", "demands-1"):
                raise each.error(
                    f"a value in {expression.unit} is not a probability; use <exponential>"
                )
    return values


class _ValueReader:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._parameters: dict[int, Expression | None] = {}
        self._mission_unit: str | None = None

    def parameter(self, definition: Definition, depth: int) -> Expression:
        if definition.number not in self._parameters:
            assert definition.body is not None
            self._parameters[definition.number] = None
            inner = self.expression(definition.body, definition, depth)
            inner = _in_unit(inner, definition.unit, definition)
            self._parameters[definition.number] = replace(
                inner, parameters=(definition.name, *inner.parameters)
            )
        if (expression := self._parameters[definition.number]) is None:
            raise definition.error("it is defined in terms of itself")
        return expression

    def expression(self, element: Element, owner: Definition, depth: int) -> Expression:
        if depth > MAX_PARAMETER_DEPTH:
            raise owner.error(f"values are nested over the limit of {MAX_PARAMETER_DEPTH} deep")
        match element.tag:
            case "float" | "int":
                return Expression(_number(element.get("value", ""), owner))
            case "parameter":
                if (found := self._definitions.find(element, owner.scope)) is None:
                    raise owner.error(f"the parameter {element.get('name', '')!r} is not defined")
                expression = self.parameter(found, depth + 1)
                return _in_unit(expression, element.get("unit"), owner)
            case "system-mission-time":
                unit = element.get("unit", "hours")
                self._mission_unit = self._mission_unit or unit
                if unit != self._mission_unit:
                    raise owner.error(
                        f"the mission time is in {unit} here, and in {self._mission_unit} elsewhere"
                    )
                return Expression(None, unit=unit)
            case "exponential":
                return Expression(self._exponential(element, owner, depth))
        raise owner.error(
            f"<{element.tag}> is not supported; give a <float>, a <parameter> or an <exponential>"
        )

    def _exponential(self, element: Element, owner: Definition, depth: int) -> Exponential:
        terms = [self.expression(each, owner, depth + 1) for each in content(element)]
        if len(terms) != 2 or any(isinstance(each.value, Exponential) for each in terms):
            raise owner.error("<exponential> takes two numbers: a failure rate, then a time")
        rate, time = terms
        # The format names units but converts none, and a rate a year is 8,760 times one an hour.
        spans = {rate.unit and rate.unit.removesuffix("-1"), time.unit} - {None, "float", "int"}
        if len(spans) > 1 or rate.unit == "fit":
            raise owner.error(
                f"its rate is in {rate.unit} and its time in {time.unit or 'no stated unit'}. "
                "Units are not converted: use hours-1 with hours, or years-1 with years"
            )
        return Exponential(rate, time)


def _in_unit(expression: Expression, unit: str | None, owner: Definition) -> Expression:
    if unit and expression.unit and unit != expression.unit:
        raise owner.error(
            f"it takes a value in {expression.unit} as {unit}; units are not converted"
        )
    return replace(expression, unit=unit or expression.unit)


def _number(text: str, owner: Definition) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise owner.error(f"{text!r} is not a probability, a rate or a time, such as 0.25")
    return value
