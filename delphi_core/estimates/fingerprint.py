"""What identifies an elicitation, and how to say what changed.

The inputs are a stored format: a change to their keys or spelling makes every result stale, and
so has users pay again. Add a key only when it differs from its default.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from delphi_core.hashing import digest
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import standing_answers, stated
from delphi_core.study.values import Panel, Quantity

_CHANGES = {
    "question": "the question",
    "unit": "the unit",
    "support": "the bounds or the scale",
    "context": "the context",
    "assumptions": "the assumptions",
    "prior": "the prior",
    "panel": "the panel",
    "models": "a model or its endpoint",
    "baseline": "the result that it is relative to",
    "after": "an earlier quantity in the sequence",
}


def support_inputs(quantity: Quantity) -> dict[str, Any]:
    """The support as JSON holds it, with null for no bound."""
    return {
        name: None if value in (-math.inf, math.inf) else value
        for name, value in asdict(quantity.support).items()
    }


def panel_inputs(panel: Panel, endpoints: Mapping[str, str]) -> dict[str, Any]:
    """The panel without its pool."""
    models = [seat.model for seat in panel.seats] + [panel.mediator] * (panel.rounds > 1)
    return {
        "panel": {
            "personas": [asdict(seat.persona) for seat in panel.seats],
            "rounds": panel.rounds,
            "memory": panel.memory,
            "quorum": panel.quorum,
            "max_tokens": panel.max_tokens,
        },
        "models": [model.identity(endpoints[model.name]) for model in models],
    }


def quantity_inputs(brief: Brief, context_hash: str, after: str | None) -> dict[str, Any]:
    """`after` is the elicitation that comes before this one under sequential memory."""
    quantity = brief.quantity
    optional = {
        "assumptions": list(quantity.assumptions),
        "prior": [stated(person) for person in standing_answers(quantity.prior, math.inf)],
        "baseline": brief.baseline and asdict(brief.baseline),
        "after": after,
    }
    return {
        "question": quantity.question,
        "unit": quantity.unit,
        "support": support_inputs(quantity),
        "context": context_hash,
        "evidence": evidence_hashes(quantity),
    } | {key: value for key, value in optional.items() if value}


def evidence_hashes(quantity: Quantity) -> dict[str, str]:
    return {item.id: item.sha256 for item in quantity.evidence}


def with_people(inputs_hash: str, brief: Brief) -> str:
    """The fingerprint of an elicitation that starts with the people's answers given so far."""
    rounds = [
        [stated(person) for person in standing_answers(brief.quantity.people, round)]
        for round in range(1, brief.panel.rounds + 1)
    ]
    return digest([inputs_hash, rounds]) if any(rounds) else inputs_hash


def evidence_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    kinds = {
        "changed": [name for name in new if name in old and old[name] != new[name]],
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
    }
    return [f"evidence {kind}: {', '.join(names)}" for kind, names in kinds.items() if names]


def input_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = [f"{name} changed" for key, name in _CHANGES.items() if old.get(key) != new.get(key)]
    return evidence_changes(old["evidence"], new["evidence"]) + changed
