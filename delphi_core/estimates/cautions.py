"""A warning about a result. Users read its text; code decides by its kind."""

from dataclasses import dataclass
from typing import Literal

CautionKind = Literal[
    "small_model",
    "missing_experts",
    "late_experts",
    "no_summary",
    "carried",
    "collapsed",
    "poor_fit",
    "weights",
    "library",
    "people",
    "override",
    "other",
]
# The first method stored no kinds. Its wording is fixed for good, so here alone it can be read.
_FIRST_WORDING: dict[str, CautionKind] = {
    "A small model made": "small_model",
    "Expert ": "missing_experts",
    "The panel collapsed": "collapsed",
    "The override by": "override",
}


@dataclass(frozen=True)
class Caution:
    kind: CautionKind
    text: str


def first_method_kind(text: str) -> CautionKind:
    return next((kind for start, kind in _FIRST_WORDING.items() if text.startswith(start)), "other")
