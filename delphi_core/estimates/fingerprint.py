"""What identifies an elicitation, and how to say what changed.

The inputs are a stored format: a change to their keys or spelling makes every result stale, and
so has users pay again. Add a key only when it differs from its default.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from delphi_core.hashing import digest
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import standing_answers, stated
from delphi_core.protocol.transcript import ReplyRecord
from delphi_core.providers.local.weights import prepared_weights
from delphi_core.providers.model import Model
from delphi_core.providers.registry import hosted_endpoint
from delphi_core.stats.support import Support
from delphi_core.store.journal import Journal
from delphi_core.study.values import Panel, Quantity

# The first release's default. It stands for the default, whatever that is today.
_NO_STATED_CAP = 3000


def support_inputs(quantity: Quantity) -> dict[str, Any]:
    """The support as JSON holds it, with null for no bound."""
    return {
        name: None if value in (-math.inf, math.inf) else value
        for name, value in asdict(quantity.support).items()
    }


def stored_support(stored: Mapping[str, Any]) -> Support:
    return Support(**{name: value for name, value in stored.items() if value is not None})


def endpoints_of(models: Iterable[Model], journal: Journal) -> dict[str, str]:
    """Where each model is. Without its weights or its address, where it last answered."""
    endpoints = {}
    for model in models:
        if model.is_local:
            weights = prepared_weights(model.id)
            endpoint = weights.sha256 if weights else ""
        else:
            endpoint = hosted_endpoint(model)
        last = None if endpoint else journal.last(ReplyRecord, model=model.name)
        endpoints[model.name] = last.request["endpoint"] if last else endpoint
    return endpoints


def panel_inputs(panel: Panel, endpoints: Mapping[str, str]) -> dict[str, Any]:
    """The panel without its pool."""
    models = [seat.model for seat in panel.seats]
    if panel.rounds > 1:
        models.append(panel.mediator)
    return {
        "panel": {
            "personas": [asdict(seat.persona) for seat in panel.seats],
            "rounds": panel.rounds,
            "memory": panel.memory,
            "quorum": panel.quorum,
            "max_tokens": panel.max_tokens or _NO_STATED_CAP,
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


def what_is_asked(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs less those that change no prompt, and `after`, which only names an elicitation."""
    panel = inputs["panel"] | {"quorum": None, "max_tokens": None}
    return {**inputs, "panel": panel, "after": None}
