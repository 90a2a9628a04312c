"""Says what has changed between a stored result and what the study asks now."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from delphi_core.estimates.fingerprint import what_is_asked
from delphi_core.estimates.result import Basis
from delphi_core.estimates.reuse import Choice, Chooser, Policy
from delphi_core.estimates.standing import Standing
from delphi_core.formatting import abridged, count, panel_title
from delphi_core.grouping import grouped
from delphi_core.library.selections import is_passage
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import used_these_people
from delphi_core.protocol.transcript import Transcript
from delphi_core.study.values import Evidence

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


def _evidence_changes(
    before: Mapping[str, str], after: Mapping[str, str], evidence: Sequence[Evidence]
) -> Iterator[str]:
    hashes = {**before, **after}
    differing = [name for name in hashes if before.get(name) != after.get(name)]
    passages = {name for name in differing if is_passage(name, hashes[name])}
    kinds = grouped(
        ("added" if name not in before else "changed" if name in after else "removed", name)
        for name in differing
        if name not in passages
    )
    for kind in ("changed", "added", "removed"):
        if kind in kinds:
            yield f"evidence {kind}: {', '.join(kinds[kind])}"
    if sources := [*dict.fromkeys(item.source for item in evidence if item.id in passages)]:
        yield f"the chosen passages changed: {' · '.join(abridged(sources, 3))}"
    elif passages:
        yield count(len(passages), "passage is", "passages are") + " no longer chosen"


def _input_changes(
    old: Mapping[str, Any], new: Mapping[str, Any], evidence: Sequence[Evidence]
) -> Iterator[str]:
    """`evidence` is today's, which knows where its passages are."""
    yield from _evidence_changes(old["evidence"], new["evidence"], evidence)
    old, new = what_is_asked(old), what_is_asked(new)
    yield from (f"{name} changed" for key, name in _INPUTS.items() if old.get(key) != new.get(key))


def _basis_changes(old: Basis, new: Basis) -> Iterator[str]:
    yield from (text for key, text in _BASIS.items() if getattr(old, key) != getattr(new, key))
    before, after = old.override, new.override
    if before and not after:
        yield "the override was withdrawn"
    elif after and (not before or before.signature != after.signature):
        yield f"overridden by {after.by}"
    elif after and before != after and after.status in _OVERRIDE:
        yield _OVERRIDE[after.status]


def describe_changes(
    standing: Standing, former_ids: Sequence[str], chooser: Chooser, policy: Policy
) -> str:
    """Why the stored result is to be replaced, or empty if only another quantity can tell."""
    stored, choice, quantity = standing.stored, standing.choice, standing.quantity
    if stored is None:
        if choice and not choice.is_blank and former_ids:
            return f"renamed from {former_ids[0]}"
        return "given in the study" if quantity.given else "new quantity"
    if bool(stored.given) != bool(quantity.given):
        return "now given" if quantity.given else "no longer given"
    changes = []
    if choice and stored.elicitation_id and stored.elicitation_id != choice.record.elicitation_id:
        old, transcript = chooser.read(stored.elicitation_id)
        changes = [*_input_changes(old.inputs, choice.record.inputs, quantity.evidence)]
        if not chooser.same_answers(old.inputs, choice.record.inputs):
            changes.append("an earlier quantity in the sequence changed")
        changes = changes or [_renewal(transcript, standing.brief, choice, chooser, policy)]
    if stored.panel != quantity.panel and not quantity.given:
        changes.insert(0, f"moved to {panel_title(quantity.panel)}")
    if standing.result:
        changes += _basis_changes(stored.basis, standing.result.basis)
        if stored.needs_correction:
            changes.append("the method was corrected: p05 to p95 are the decision maker's")
    return "; ".join(changes)


def _renewal(
    old: Transcript, brief: Brief, choice: Choice, chooser: Chooser, policy: Policy
) -> str:
    """Why a quantity is asked the same again."""
    if not all(used_these_people(closing, brief.quantity.people) for closing in old.closings):
        return "people's judgements changed"
    if chooser.is_past_max_age(old.closings[-1], policy):
        return "older than max_age"
    if any(len(closing.seats) < brief.panel.quorum for closing in old.closings):
        return "the quorum was raised"
    if old.closings[-1].early_stop and not brief.panel.adaptive:
        return "adaptive was turned off"
    return "asked afresh" if choice.record.fresh_since else "a later panel answered the same"


def meanwhile(standing: Standing) -> str:
    """What is under way, if a result is in force while people join its panel."""
    if not (standing.wait or standing.sitting):
        return ""
    due = standing.problem or "people's answers wait for the next run"
    return f"{standing.wait.reason if standing.wait else due}; the last result stays in force"
