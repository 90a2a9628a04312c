"""A warning about a result. Users read its text; code decides by its kind."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from delphi_core.formatting import abridged, count
from delphi_core.grouping import grouped

CautionKind = Literal[
    "small_model",
    "missing_experts",
    "late_experts",
    "no_summary",
    "objections",
    "outlier",
    "negative",
    "carried",
    "identical",
    # No longer given: close agreement proved no sign of error.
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
_MOST_NAMED = 5
_MOST_OF_A_KIND = 3


@dataclass(frozen=True)
class Caution:
    kind: CautionKind
    text: str


CARRIED = Caution(
    "carried",
    "The estimate and the panel's median belief (p50) differ threefold or more: one expert may be "
    "carrying the mean. Read the rationales, or pool by the median.",
)
IDENTICAL = Caution(
    "identical",
    "The panel collapsed on one value: every expert gave the same three numbers, so it counts as "
    "one opinion. Seat models from different makers, or save calls with adaptive: true.",
)
POOR_FIT = Caution(
    "poor_fit",
    "No standard distribution fits the pool well. In other tools, use its percentiles and not the "
    "fit. If the quantity is a skewed amount, such as a cost, set scale: log.",
)


def first_method_kind(text: str) -> CautionKind:
    return next((kind for start, kind in _FIRST_WORDING.items() if text.startswith(start)), "other")


def about(names: list[str]) -> str:
    """The quantities that a line is about: `a, b`, or `40 quantities (a, b, c, …)`."""
    listed = ", ".join(abridged(names, _MOST_NAMED))
    return f"{len(names):,} quantities ({listed})" if len(names) > 3 else listed


def summarised(notes: Iterable[tuple[str, Caution]]) -> list[str]:
    """Each warning once, with its quantities. Of many wordings of one kind, only the first few."""
    lines = []
    for kind, own in grouped((caution.kind, (caution.text, n)) for n, caution in notes).items():
        texts = list(grouped(own).items())
        shown = len(texts) if kind == "other" else _MOST_OF_A_KIND
        lines += [f"{about(names)}: {text}" for text, names in texts[:shown]]
        if rest := texts[shown:]:
            names = list(dict.fromkeys(name for _, names in rest for name in names))
            more = count(len(rest), "more warning")
            lines.append(f"{about(names)}: {more} of the same kind.")
    return lines
