"""Checks an elicitation: its fingerprint against its inputs, and its rounds against raw replies."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from delphi_core.audit.differences import Difference, mismatches
from delphi_core.estimates.fingerprint import stored_support
from delphi_core.estimates.result import ResultRecord
from delphi_core.hashing import digest
from delphi_core.protocol.adaptive import can_speak_for, early_stop
from delphi_core.protocol.judgements import round_judgements, stated
from delphi_core.protocol.replies import read_again
from delphi_core.protocol.transcript import (
    MEDIATOR,
    ClosingRecord,
    EarlyStop,
    ElicitationRecord,
    Transcript,
)
from delphi_core.providers.model import Model
from delphi_core.stats.support import Support
from delphi_core.study.seating import letter_label
from delphi_core.study.values import Panel, Persona, Seat

_PANEL_KEYS = ("panel", "models")
_POINTS = ("low", "estimate", "high")


def place_of(record: ElicitationRecord | ResultRecord) -> str:
    return " · ".join(filter(None, [record.experiment, record.quantity]))


def stored_panel(elicitation: ElicitationRecord) -> Panel:
    """With equal weights and the default pool, which are no part of an elicitation."""
    panel, models = elicitation.inputs["panel"], elicitation.inputs["models"]
    seats = tuple(
        Seat(letter_label(index), Persona(**persona), Model.from_identity(models[index]))
        for index, persona in enumerate(panel["personas"])
    )
    return Panel(
        seats,
        mediator=Model.from_identity(models[-1]),
        quorum=panel["quorum"],
        rounds=panel["rounds"],
    )


def fingerprint_problems(elicitation: ElicitationRecord, siblings: int) -> Iterator[str]:
    """`siblings` counts the quantity's elicitations. An id holds its place among them."""
    inputs = elicitation.inputs
    own = {key: value for key, value in inputs.items() if key not in _PANEL_KEYS}
    if digest([own, digest({key: inputs[key] for key in _PANEL_KEYS})]) != elicitation.inputs_hash:
        yield "its inputs do not have their stored hash"
    identity = [elicitation.study, elicitation.experiment, elicitation.quantity]
    identity += [elicitation.fingerprint, elicitation.replicate]  # type: ignore[list-item]
    if all(digest([*identity, n])[:20] != elicitation.elicitation_id for n in range(siblings)):
        yield "its id does not follow from its quantity, fingerprint and replicate"


def fingerprint_follows(elicitation: ElicitationRecord, transcript: Transcript) -> bool:
    """A fingerprint also covers the answers that people had given when the elicitation began.

    Those are known only where they were whole rounds, and went into the closings unchanged.
    """
    rounds = [
        [stated(one) for one in round_judgements(transcript, c.round) if one.kind == "person"]
        for c in transcript.closings
    ]
    total = elicitation.inputs["panel"]["rounds"]
    starts = ([rounds[min(r, last)] for r in range(total)] for last in range(len(rounds)))
    with_people = (digest([elicitation.inputs_hash, start]) for start in starts)
    return elicitation.fingerprint in (elicitation.inputs_hash, *with_people)


def reread(
    elicitation: ElicitationRecord, transcripts: Mapping[str, Transcript]
) -> tuple[Transcript, list[Difference]]:
    """The transcript with every answer taken anew from its raw text, and where that differs."""
    transcript, panel = transcripts[elicitation.elicitation_id], stored_panel(elicitation)
    support, replies, differences = stored_support(elicitation.inputs["support"]), [], []
    for reply in transcript.replies:
        replies.append(again := read_again(reply, support))
        seat = None if reply.seat == MEDIATOR else panel.seat(reply.seat)
        model = seat.model if seat else panel.mediator
        problems = [
            *mismatches("", vars(reply), vars(again)),
            *mismatches("persona", reply.persona, seat and seat.persona.role),
            *mismatches("model", Model(reply.model).identity("")[0], model.name),
            *mismatches("effort", reply.request.get("effort"), model.effort),
        ]
        if reply.copied_from:
            source = transcripts.get(reply.copied_from, Transcript())
            if reply.text not in [paid.text for paid in source.attempts(reply.round, reply.seat)]:
                problems.append(f"it is not the reply that it copies from {reply.copied_from}")
        who = f"expert {seat.label}" if seat else MEDIATOR
        place = f"{place_of(elicitation)} · round {reply.round} · {who}"
        differences += [
            Difference("reply", f"{place} (elicitation {reply.elicitation_id})", problem)
            for problem in problems
        ]
    return replace(transcript, replies=tuple(replies)), differences


def round_problems(elicitation: ElicitationRecord, transcript: Transcript) -> Iterator[str]:
    """A round must hold every valid answer to it, and no other."""
    panel, support = stored_panel(elicitation), stored_support(elicitation.inputs["support"])
    labels = [seat.label for seat in panel.seats]
    for round, closing in enumerate(transcript.closings, start=1):
        name = f"round {round}"
        if closing.round != round:
            yield f"{name} has no closing"
            return
        answered = [label for label in labels if transcript.answer(round, label)]
        not_needed = closing.early_stop.not_needed if closing.early_stop else ()
        absent = sorted({*labels} - {*answered, *not_needed})
        yield from mismatches(f"{name}: seats", closing.seats, answered)
        yield from mismatches(f"{name}: missing", sorted(closing.missing), absent)
        if len(answered) < panel.quorum:
            yield f"{name} closed below the quorum of {panel.quorum}"
        if closing.seats == answered:
            people = round_judgements(transcript, round)[len(answered) :]
            for stored, person in zip(closing.people, people, strict=True):
                points = dict(zip(_POINTS, person.three_points(support), strict=True))
                yield from mismatches(f"{name}: {person.label}", stored, stored | points, 1e-9)
            if closing.early_stop:
                problems = _stop_problems(closing, closing.early_stop, panel, support, transcript)
                yield from (f"{name}: {problem}" for problem in problems)


def _stop_problems(
    closing: ClosingRecord, stop: EarlyStop, panel: Panel, support: Support, transcript: Transcript
) -> Iterator[str]:
    """An early stop must follow from the replies, by the rule of adaptive panels."""
    unasked = [seat.label for seat in panel.seats if not transcript.attempts(1, seat.label)]
    allowed = early_stop(
        round_judgements(transcript, closing.round), support, closing.round, unasked
    )
    if allowed is None:
        yield "it stopped early, although its experts did not agree"
    else:
        yield from mismatches("early_stop", stop, replace(allowed, reason=stop.reason), 1e-9)
    if unasked and not can_speak_for(panel, closing.seats):
        yield "it stopped early with too few experts, or without one for each model"
    if transcript.goes_beyond(closing.round):
        yield "it stopped early, but the panel went on"
