"""Compares what is stored with what it should be."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from typing import Any, Literal

from delphi_core.plain import json_ready

_LONGEST_SHOWN = 80

Subject = Literal[
    "text",
    "fingerprint",
    "reply",
    "quotation",
    "selection",
    "round",
    "result",
    "analysis",
    "approval",
    "seal",
    "warehouse",
]


@dataclass(frozen=True)
class Difference:
    subject: Subject
    place: str
    problem: str


def shown(value: Any) -> str:
    text = json.dumps(json_ready(value), ensure_ascii=False)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


def mismatches(name: str, stored: Any, expected: Any, tolerance: float = 0.0) -> Iterator[str]:
    """Name each part of a nested value that differs. `tolerance` is relative."""
    if stored == expected:
        return
    if is_dataclass(stored) and is_dataclass(expected):
        yield from mismatches(name, vars(stored), vars(expected), tolerance)
    elif isinstance(stored, dict) and isinstance(expected, dict):
        for key in {**stored, **expected}:
            inner = f"{name}.{key}".removeprefix(".")
            yield from mismatches(inner, stored.get(key), expected.get(key), tolerance)
    elif _are(list | tuple, stored, expected) and len(stored) == len(expected):
        for index, (one, other) in enumerate(zip(stored, expected, strict=True), start=1):
            yield from mismatches(f"{name}[{index}]", one, other, tolerance)
    elif not (_are(float, stored, expected) and math.isclose(stored, expected, rel_tol=tolerance)):
        yield f"{name} is {shown(stored)}, but should be {shown(expected)}"


def _are(kind: Any, *values: Any) -> bool:
    return all(isinstance(value, kind) for value in values)
