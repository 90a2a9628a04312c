"""Says what has changed between a stored result and what the study asks now."""

from collections.abc import Iterator, Mapping
from typing import Any

from delphi_core.estimates.fingerprint import what_is_asked
from delphi_core.estimates.result import Basis

_INPUTS = {
    "question": "the question",
    "unit": "the unit",
    "support": "the bounds or the scale",
    "context": "the context",
    "assumptions": "the assumptions",
    "prior": "the prior",
    "panel": "the panel",
    "models": "a model or its endpoint",
    "baseline": "the result that it is relative to",
}
_BASIS = {
    "pool": "the pool changed",
    "seeds": "the seed questions changed",
    "weights": "the study's weights changed",
    "given": "the given value changed",
    "attributes": "its table row changed",
}
_OVERRIDE = {
    "question_changed": "the override was for another question or unit",
    "expired": "the override expired",
}


def input_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    before, after = old["evidence"], new["evidence"]
    kinds = {
        "changed": [name for name in after if name in before and before[name] != after[name]],
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
    }
    yield from (f"evidence {kind}: {', '.join(names)}" for kind, names in kinds.items() if names)
    old, new = what_is_asked(old), what_is_asked(new)
    yield from (f"{name} changed" for key, name in _INPUTS.items() if old.get(key) != new.get(key))


def basis_changes(old: Basis, new: Basis) -> Iterator[str]:
    yield from (text for key, text in _BASIS.items() if getattr(old, key) != getattr(new, key))
    before, after = old.override, new.override
    if before and not after:
        yield "the override was withdrawn"
    elif after and (not before or before.signature != after.signature):
        yield f"overridden by {after.by}"
    elif after and before != after and after.status in _OVERRIDE:
        yield _OVERRIDE[after.status]
