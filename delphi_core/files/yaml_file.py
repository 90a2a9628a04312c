"""Reads YAML with every scalar as text, and remembers the line of every key and item.

YAML's own typing would turn the id `no` into false and `1e-6` into text; here the schema decides.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from delphi_core.errors import BadInput
from delphi_core.files.text import MAX_FILE_BYTES, key_name, read_text

_MAX_DEPTH = 30
_NULLS = ("", "~", "null", "Null", "NULL")
# What precedes a line's value, and a key inside { }. Pasted text has no-break spaces there, which
# YAML does not take for spaces. Elsewhere they stay, since French sets one beside a colon.
_SYNTAX = re.compile(
    r"^[ \xa0]*(?:(?:-[ \xa0]+)*[\w-]+:(?:[ \xa0]+|$)|(?:-[ \xa0]+)+)|\{[^{}\n]*:[^{}\n]*\}",
    re.MULTILINE,
)


class _Mapping(dict[str, Any]):
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class _Sequence(list[Any]):
    def __init__(self) -> None:
        self.lines: dict[int, int] = {}


@dataclass(frozen=True)
class YamlFile:
    path: Path
    content: Any

    def place(self, steps: Sequence[str | int]) -> str:
        """`study.yaml, line 7 (quantities[1].unit)`, as near to `steps` as the file goes."""
        node, line, route = self.content, 1, ""
        for step in steps:
            lines = getattr(node, "lines", {})
            written = step if step in lines else _spelling(step, lines)
            if written is None:
                break
            route += f"[{written + 1}]" if isinstance(written, int) else f".{written}"
            line, node = lines[written], node[written] if _holds(node, written) else None
        return f"{self.path}, line {line}" + (f" ({route[1:]})" if route else "")

    def keys(self, steps: Sequence[str]) -> list[str]:
        """The keys that are written under `steps`, with a value or without."""
        node = self.content
        for step in steps:
            lines = getattr(node, "lines", {})
            node = node and node.get(step if step in lines else _spelling(step, lines))
        return [key for key in getattr(node, "lines", ()) if key != "<<"]

    def error(self, steps: Sequence[str | int], cause: str) -> BadInput:
        return BadInput(f"{self.place(steps)}: {cause}{'' if cause[-1] in '.?' else '.'}")


def _spelling(step: str | int, lines: dict[Any, int]) -> Any:
    if isinstance(step, int):
        return None
    return next((key for key in lines if isinstance(key, str) and key_name(key) == step), None)


def _holds(node: Any, step: str | int) -> bool:
    return isinstance(node, list) or step in node


class _Builder:
    """Builds values from the parser's events, adding up their size as if aliases were copies."""

    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def error(self, event: yaml.Event, cause: str) -> BadInput:
        return BadInput(f"{self._path}, line {_line(event)}: {cause}.")

    def value(self, event: Any, depth: int = 0, *, is_id: bool = False) -> Any:
        if depth > _MAX_DEPTH:
            raise self.error(event, f"nested deeper than the limit of {_MAX_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self.error(event, f"the alias *{event.anchor} follows no finished anchor")
            value, size = self._anchors[event.anchor]
            self._grow(event, size)
            return value
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self.error(event, f"a study has no use for the tag {event.tag}; quote the text")
        size_before = self._size
        self._grow(event, 1 + len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in (_NULLS[:1] if is_id else _NULLS)
            value = None if is_null else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(depth + 1)
        else:
            value = self._mapping(depth + 1, in_braces=bool(event.flow_style))
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _grow(self, event: yaml.Event, size: int) -> None:
        self._size += size
        if self._size > MAX_FILE_BYTES:
            raise self.error(event, "its aliases expand the file past the limit of 20 MB")

    def _sequence(self, depth: int) -> _Sequence:
        items = _Sequence()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            if (item := self.value(event, depth)) is not None:
                items.lines[len(items)] = _line(event)
                items.append(item)
        return items

    def _mapping(self, depth: int, *, in_braces: bool) -> _Mapping:
        mapping = _Mapping()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self.value(event, depth, is_id=True)
            if not isinstance(key, str):
                raise self.error(event, "a key must be text; quote a value that starts with {")
            if key in mapping.lines:
                raise self.error(event, f"duplicate key {key!r}, as on line {mapping.lines[key]}")
            mapping.lines[key] = _line(event)
            is_id = key_name(key) in ("id", "name", "relative_to")
            written: Any = next(self._events)
            if in_braces and getattr(written, "value", None) == "" and not written.style:
                # To YAML, `{low: 1,200}` is a low of 1 and a key called 200.
                cause = f"{key!r} has no value. Inside {{ }}, quote anything that holds a comma"
                raise self.error(event, cause)
            if (value := self.value(written, depth, is_id=is_id)) is not None:
                mapping[key] = value
        merged = mapping.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, _Mapping):
                raise self.error(event, "<< merges mappings only")
            for key in [key for key in source if key not in mapping.lines]:
                mapping[key], mapping.lines[key] = source[key], source.lines[key]
        return mapping


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def read_yaml(path: Path, encoding: str = "utf-8") -> YamlFile:
    text = read_text(path, encoding)
    if "\xa0" in text:
        text = _SYNTAX.sub(lambda found: found[0].replace("\xa0", " "), text)
    events = yaml.parse(text, Loader=yaml.CBaseLoader)
    builder = _Builder(path, events)
    documents: list[Any] = []
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent) and (content := builder.value(event)) is not None:
                if documents:
                    raise builder.error(event, "a second YAML document; a file holds one study")
                documents.append(content)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(
            f"{path}, line {line}: not valid YAML ({error.problem}). Indent with spaces, "
            "and quote any text that holds ': ', or braces inside [ ]."
        ) from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: not valid YAML ({' '.join(str(error).split())}).") from None
    if not documents:
        raise BadInput(f"{path}: the file is empty.")
    return YamlFile(path, documents[0])
