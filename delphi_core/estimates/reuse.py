"""Chooses the elicitation that answers a quantity: a stored one if it can, else a new one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from delphi_core.estimates.fingerprint import with_people
from delphi_core.hashing import digest
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import used_these_people
from delphi_core.protocol.transcript import (
    MEDIATOR,
    ClosingRecord,
    ElicitationRecord,
    Transcript,
    read_transcript,
)
from delphi_core.store.codec import now
from delphi_core.store.journal import Journal
from delphi_core.study.values import Study


@dataclass(frozen=True)
class Policy:
    """How one run treats what is stored."""

    run_id: str = ""
    started_at: datetime = field(default_factory=now)
    # Under `--fresh`, only elicitations begun since then count.
    fresh_since: datetime | None = None
    scheduled: bool = False


@dataclass(frozen=True)
class Choice:
    record: ElicitationRecord
    is_new: bool = False
    is_complete: bool = False
    # What a new elicitation takes over from one that differs only in people's later answers.
    inherited: Transcript = field(default_factory=Transcript)


def choose(
    journal: Journal,
    study: Study,
    brief: Brief,
    inputs: dict[str, Any],
    inputs_hash: str,
    policy: Policy,
) -> Choice:
    experiment = "" if study.shares_answers else study.experiment
    identity = {"study": study.name, "experiment": experiment, "quantity": brief.quantity.id}
    stored = journal.select(ElicitationRecord, **identity, inputs_hash=inputs_hash)
    if study.replicate is not None:
        stored = [record for record in stored if record.replicate == study.replicate]
    parent, kept_rounds = None, -1
    for record in reversed(stored):
        closings = journal.select(ClosingRecord, elicitation_id=record.elicitation_id)
        is_complete = len(closings) == study.panel.rounds
        is_expired = is_complete and _is_expired(record, closings, study, policy)
        agreeing = _rounds_with_the_same_people(closings, brief)
        if agreeing == len(closings):
            if not is_expired:
                return Choice(record, is_complete=is_complete)
            parent = None
            break
        if not is_expired and agreeing > kept_rounds:
            parent, kept_rounds = record, agreeing

    fingerprint = with_people(inputs_hash, brief)
    replicate = study.replicate or 0
    if study.replicate is None:
        replicate = sum(record.fingerprint == fingerprint for record in stored)
    record = ElicitationRecord(
        **identity,  # type: ignore[arg-type]
        elicitation_id=digest([*identity.values(), fingerprint, replicate, len(stored)])[:20],
        fingerprint=fingerprint,
        replicate=replicate,
        inputs_hash=inputs_hash,
        inputs=inputs,
        fresh_since=policy.fresh_since,
        run_id=policy.run_id,
    )
    inherited = _inherit(journal, parent, record, kept_rounds) if parent else Transcript()
    return Choice(record, is_new=True, inherited=inherited)


def _is_expired(
    record: ElicitationRecord, closings: Sequence[ClosingRecord], study: Study, policy: Policy
) -> bool:
    if study.replicate is not None:
        return False
    if policy.fresh_since and record.recorded_at < policy.fresh_since:
        return True
    return is_past_max_age(closings, study, policy)


def is_past_max_age(closings: Sequence[ClosingRecord], study: Study, policy: Policy) -> bool:
    return bool(study.max_age and policy.started_at - closings[-1].recorded_at > study.max_age)


def _rounds_with_the_same_people(closings: Sequence[ClosingRecord], brief: Brief) -> int:
    differing = (c.round - 1 for c in closings if not used_these_people(c, brief.quantity.people))
    return next(differing, len(closings))


def _inherit(
    journal: Journal, parent: ElicitationRecord, heir: ElicitationRecord, rounds: int
) -> Transcript:
    """The closed `rounds`, and the models' answers in the next, which saw nothing that changed."""
    transcript = read_transcript(journal, parent.elicitation_id)
    replies = [
        replace(
            reply,
            elicitation_id=heir.elicitation_id,
            copied_from=reply.copied_from or parent.elicitation_id,
            trial=0,
            charged_usd=0.0,
        )
        for reply in transcript.replies
        if reply.round <= rounds + (reply.seat != MEDIATOR)
    ]
    closings = [
        replace(c, elicitation_id=heir.elicitation_id) for c in transcript.closings[:rounds]
    ]
    return Transcript(tuple(replies), tuple(closings))


def interrupted_fresh_run(journal: Journal, choices: Sequence[Choice]) -> datetime | None:
    """When a `--fresh` run began, if some of its replicates are still to be finished."""
    starts = []
    for choice in choices:
        if choice.record.fresh_since and not choice.is_complete:
            failure = read_transcript(journal, choice.record.elicitation_id).standing_failure
            if failure is None or failure.cause == "transport":
                starts.append(choice.record.fresh_since)
    return max(starts, default=None)
