"""What the files of an Open-PSA model define, and which definition a name refers to."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from delphi_core.errors import BadInput
from delphi_core.files.text import read_bytes

MAX_CONTAINER_DEPTH = 20
_PASSED_OVER = ("label", "attributes")
_CONTAINERS = ("define-fault-tree", "define-component", "model-data")
_DEFINITIONS = ("define-gate", "define-basic-event", "define-house-event", "define-parameter")


@dataclass(frozen=True)
class Definition:
    path: Path
    # Its position among all the model's definitions.
    number: int
    kind: str
    name: str
    scope: tuple[str, ...]
    body: Element | None
    unit: str | None

    def error(self, cause: str) -> BadInput:
        return BadInput(f"{self.path}, {self.kind} {self.name}: {cause}.")


def content(element: Element) -> list[Element]:
    return [child for child in element if child.tag not in _PASSED_OVER]


class Definitions:
    """The files share their names, so a gate in one may use an event of another."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.all: list[Definition] = []
        # By full path and, for public ones, by name alone. Parameters have names of their own.
        self._index: dict[tuple[bool, tuple[str, ...]], Definition] = {}
        for path in paths:
            self._collect(path, _root(path), (), private=False)

    def find(self, reference: Element, scope: tuple[str, ...]) -> Definition | None:
        """The nearest container wins."""
        name = reference.get("name", "").strip()
        keys = (
            (reference.tag == "parameter", (*scope[:depth], *parts))
            for depth in range(len(scope), -1, -1)
            for parts in ([name], name.split("."))
        )
        return next((self._index[key] for key in keys if key in self._index), None)

    def _collect(
        self, path: Path, container: Element, scope: tuple[str, ...], private: bool
    ) -> None:
        place = f"{path}, {'.'.join(scope) or f'<{container.tag}>'}"
        for element in content(container):
            if element.tag not in (*_CONTAINERS, *_DEFINITIONS):
                raise BadInput(f"{place}: <{element.tag}> is not supported.")
            name = element.get("name", "").strip()
            if not name and element.tag != "model-data":
                raise BadInput(f"{place}: a <{element.tag}> has no name.")
            hidden = element.get("role", "private" if private else "public") == "private"
            if element.tag in _DEFINITIONS:
                self._define(path, element, name, scope, hidden)
            elif len(scope) == MAX_CONTAINER_DEPTH or container.tag == "model-data":
                raise BadInput(f"{place}: <{element.tag}> is nested too deeply.")
            else:
                self._collect(path, element, (*scope, name) if name else scope, hidden)

    def _define(
        self, path: Path, element: Element, name: str, scope: tuple[str, ...], private: bool
    ) -> None:
        kind, body = element.tag.removeprefix("define-"), content(element)
        shown = ".".join((*scope, name)) if private else name
        new = Definition(
            path, len(self.all), kind, shown, scope, next(iter(body), None), element.get("unit")
        )
        if len(body) > 1 or (kind in ("gate", "parameter") and not body):
            raise new.error(f"it has {len(body)} definitions and needs one")
        for key in {(*scope, name), (*scope, name) if private else (name,)}:
            if (first := self._index.setdefault((kind == "parameter", key), new)) is not new:
                elsewhere = "" if first.path == path else f", here and in {first.path}"
                raise new.error(f"this name is defined twice{elsewhere}")
        self.all.append(new)


def _root(path: Path) -> Element:
    try:
        root: Element = ElementTree.fromstring(read_bytes(path))
    except DefusedXmlException:
        raise BadInput(f"{path}: XML entities are not expanded. Write their text out.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise BadInput(f"{path}: this is not well-formed XML: {error}.") from None
    if root.tag != "opsa-mef":
        raise BadInput(f"{path}: an Open-PSA file starts with <opsa-mef>, not <{root.tag}>.")
    return root
