"""Chooses the elicitation that answers a quantity: a stored one if it can, else a new one.

A new one takes over every stored reply that still answers what is asked.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cache
from itertools import takewhile
from typing import Any, Literal

from delphi_core.estimates.fingerprint import what_is_asked, with_people
from delphi_core.estimates.lineage import Lineage
from delphi_core.estimates.result import ResultRecord
from delphi_core.hashing import digest
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import used_these_people
from delphi_core.protocol.steps import Wait, next_step
from delphi_core.protocol.transcript import (
    MEDIATOR,
    ClosingRecord,
    ElicitationRecord,
    ReplyRecord,
    Transcript,
    is_finished,
    read_transcript,
)
from delphi_core.store.codec import now
from delphi_core.store.journal import Journal
from delphi_core.study.values import Study

# How long a question that no expert has answered keeps the date that it was first to be asked on.
_UNANSWERED_DATE_LASTS = timedelta(days=7)


@dataclass(frozen=True)
class PinnedDate:
    # None if the panels are to be told no date.
    told_date: str | None


@dataclass(frozen=True)
class Policy:
    """How what is stored is treated. The default is how it stands for anyone who only looks."""

    # A run by hand tries every failure again, and a scheduled one only those that may have passed.
    purpose: Literal["look", "scheduled", "by_hand"] = "look"
    run_id: str = ""
    started_at: datetime = field(default_factory=now)
    # Under `--fresh`, only what was answered since then counts.
    fresh_since: datetime | None = None
    # The ids that a run is limited to, beside those that they depend on.
    named: frozenset[str] | None = None

    # For the arms of an experiment, the date that its stored answers were told.
    pinned: PinnedDate | None = None

    @property
    def today(self) -> str:
        return self.started_at.date().isoformat()

    def toward(self, quantity: str) -> "Policy":
        """What is only depended on is not asked afresh."""
        is_named = self.named is None or quantity in self.named
        return self if is_named else replace(self, fresh_since=None)


@dataclass(frozen=True)
class Choice:
    record: ElicitationRecord
    is_complete: bool
    # For an elicitation that is not yet stored, what it takes over from others.
    inherited: Transcript | None = None

    @property
    def is_blank(self) -> bool:
        return self.inherited is not None and not self.inherited.replies


class Chooser:
    def __init__(self, study: Study, journal: Journal, lineage: Lineage) -> None:
        self._study, self._journal, self._lineage = study, journal, lineage
        self._unstored: dict[str, tuple[ElicitationRecord, Transcript]] = {}

    def read(self, name: str) -> tuple[ElicitationRecord, Transcript]:
        """A complete elicitation by its id, be it stored or only chosen."""
        if name in self._unstored:
            return self._unstored[name]
        record = self._journal.last(ElicitationRecord, elicitation_id=name)
        assert record
        return record, read_transcript(self._journal, name)

    def choose(
        self,
        brief: Brief,
        inputs: dict[str, Any],
        inputs_hash: str,
        policy: Policy,
        stored: ResultRecord | None,
    ) -> Choice:
        panel = brief.panel
        offers: list[Transcript] = []
        unfinished: list[tuple[ElicitationRecord, Transcript]] = []
        for record in self._alike(brief.quantity.id, inputs, inputs_hash):
            if policy.pinned and record.told_date != policy.pinned.told_date:
                continue
            name, is_own = record.elicitation_id, record.quantity == brief.quantity.id
            closings = self._journal.select(ClosingRecord, elicitation_id=name)
            was_complete = is_finished(closings, panel.rounds)
            # The newest whole answer with today's people is the last word: older ones are history.
            if was_complete and _rounds_with_the_same_people(closings, brief) == len(closings):
                if stored and self._went_back(stored, closings[-1], brief, inputs):
                    continue
                if self._last_round_has_expired(closings[-1], policy):
                    break
                holds = all(_holds(closing, brief) for closing in closings)
                if is_own and holds:
                    return Choice(record, is_complete=True)
                if holds:
                    offers, unfinished = [], []
                offers.append(self._usable(read_transcript(self._journal, name), brief))
                break
            whole = read_transcript(self._journal, name)
            usable = self._usable(whole, brief)
            is_waiting = not was_complete and isinstance(next_step(brief, usable), Wait)
            fresh_since = policy.fresh_since if was_complete else None
            if is_waiting or not self._has_expired(usable.replies, policy.started_at, fresh_since):
                offers.append(usable)
                if is_own and record.inputs_hash == inputs_hash and usable == whole:
                    unfinished.append((record, whole))

        best = _best_of(offers, panel.quorum)
        for record, whole in unfinished:
            if _answers(whole) >= _answers(best) and not self._is_misdated(record, whole, policy):
                return Choice(record, is_complete=False)
        return self._new(brief, inputs, inputs_hash, policy, best)

    def kept(
        self, stored: ResultRecord | None, inputs: dict[str, Any], brief: Brief, policy: Policy
    ) -> Choice | None:
        """The elicitation of a stored result, if only people's answers have changed since."""
        if not (stored and stored.elicitation_id):
            return None
        record, transcript = self.read(stored.elicitation_id)
        is_sound = all(_is_enough(closing, brief) for closing in transcript.closings)
        is_young = not self.is_past_max_age(transcript.closings[-1], policy)
        stands = is_sound and is_young and self._asks_the_same(record, inputs)
        return Choice(record, is_complete=True) if stands else None

    def _alike(
        self, quantity: str, inputs: dict[str, Any], inputs_hash: str
    ) -> Iterator[ElicitationRecord]:
        """The elicitations that asked the same, under this id or a former one, newest first."""
        under_each_id = (
            self._journal.newest_first(
                ElicitationRecord, **self._study.answers_scope, quantity=name
            )
            for name in self._lineage.ids(quantity)
        )
        for record in heapq.merge(*under_each_id, key=lambda r: r.recorded_at, reverse=True):
            is_alike = record.inputs_hash == inputs_hash or self._asks_the_same(record, inputs)
            if is_alike and self._study.replicate in (None, record.replicate):
                yield record

    def _asks_the_same(self, record: ElicitationRecord, inputs: dict[str, Any]) -> bool:
        is_same = what_is_asked(record.inputs) == what_is_asked(inputs)
        return is_same and self.same_answers(record.inputs, inputs)

    def _went_back(
        self, stored: ResultRecord, last: ClosingRecord, brief: Brief, inputs: dict[str, Any]
    ) -> bool:
        """Whether the result in force went back from this elicitation to one that still holds.

        Format 1 asked anew for each quorum and cap, so several can have answered the same.
        """
        name = stored.elicitation_id
        if not name or name == last.elicitation_id or stored.recorded_at < last.recorded_at:
            return False
        record, transcript = self.read(name)
        holds = all(_holds(closing, brief) for closing in transcript.closings)
        return holds and self._asks_the_same(record, inputs)

    def same_answers(self, old: dict[str, Any], new: dict[str, Any]) -> bool:
        """Whether, under sequential memory, the seats remember the same under both these inputs."""
        one, other = old.get("after"), new.get("after")
        if one is None or other is None or one == other:
            return one == other
        first, second = (
            {reply.seat: reply.origin for reply in _last_answers(self.read(name)[1].replies)}
            for name in (one, other)
        )
        return {first[seat] == second[seat] for seat in first.keys() & second.keys()} == {True}

    def _last_round_has_expired(self, last: ClosingRecord, policy: Policy) -> bool:
        if not (policy.fresh_since or self._study.max_age):
            return False
        replies = self._journal.select(
            ReplyRecord, elicitation_id=last.elicitation_id, round=last.round
        )
        return self._has_expired(replies, policy.started_at, policy.fresh_since)

    def is_past_max_age(self, last: ClosingRecord, policy: Policy) -> bool:
        return self._last_round_has_expired(last, replace(policy, fresh_since=None))

    def _has_expired(
        self, replies: Sequence[ReplyRecord], time: datetime, fresh_since: datetime | None
    ) -> bool:
        """Age counts from the models' last answers, which no later edit by a person renews."""
        times = [reply.recorded_at for reply in _last_answers(replies)]
        if not times or self._study.replicate is not None:
            return False
        if fresh_since and max(times) < fresh_since:
            return True
        return self._study.max_age is not None and time - min(times) > self._study.max_age

    def _usable(self, transcript: Transcript, brief: Brief) -> Transcript:
        """The replies that saw nothing that people have changed since, and the rounds that hold."""

        @cache
        def same_rounds(origin: str) -> int:
            closings = self._journal.select(ClosingRecord, elicitation_id=origin)
            return _rounds_with_the_same_people(closings, brief)

        # An expert saw the rounds before its own, and a mediator the one that it summarises.
        replies = (
            r for r in transcript.replies if r.round - (r.seat != MEDIATOR) <= same_rounds(r.origin)
        )
        closings = takewhile(lambda closing: _holds(closing, brief), transcript.closings)
        return replace(transcript, replies=tuple(replies), closings=tuple(closings))

    def _new(
        self,
        brief: Brief,
        inputs: dict[str, Any],
        inputs_hash: str,
        policy: Policy,
        taken: Transcript,
    ) -> Choice:
        study, fingerprint = self._study, with_people(inputs_hash, brief)
        identity: dict[str, Any] = study.answers_scope | {"quantity": brief.quantity.id}
        siblings = [
            record
            for record in self._journal.select(
                ElicitationRecord, **identity, inputs_hash=inputs_hash
            )
            if study.replicate in (None, record.replicate)
        ]
        replicate = study.replicate
        if replicate is None:
            replicate = sum(record.fingerprint == fingerprint for record in siblings)
        name = digest([*identity.values(), fingerprint, replicate, len(siblings)])[:20]
        record = ElicitationRecord(
            **identity,
            elicitation_id=name,
            fingerprint=fingerprint,
            replicate=replicate,
            inputs_hash=inputs_hash,
            inputs=inputs,
            fresh_since=policy.fresh_since,
            told_date=self._date_to_tell(policy, taken),
            run_id=policy.run_id,
        )
        inherited = Transcript(
            tuple(
                replace(r, elicitation_id=name, copied_from=r.origin, trial=0, charged_usd=0.0)
                for r in taken.replies
            ),
            tuple(replace(closing, elicitation_id=name) for closing in taken.closings),
        )
        if is_complete := is_finished(inherited.closings, brief.panel.rounds):
            self._unstored[name] = record, inherited
        return Choice(record, is_complete, inherited)

    def _is_misdated(self, record: ElicitationRecord, whole: Transcript, policy: Policy) -> bool:
        """Whether going on would tell the experts a day long past, and save no answer."""
        failure = whole.standing_failure
        stays_failed = failure and failure.is_lasting and policy.purpose != "by_hand"
        # An experiment's arms share a date, and a `--fresh` run is resumed by its elicitations.
        is_bound = self._study.date_group or record.fresh_since
        if not record.told_date or _answers(whole) or stays_failed or is_bound:
            return False
        age = policy.started_at.date() - date.fromisoformat(record.told_date)
        return age > _UNANSWERED_DATE_LASTS

    def _date_to_tell(self, policy: Policy, taken: Transcript) -> str | None:
        if taken.replies:
            return self.read(taken.replies[0].elicitation_id)[0].told_date
        if policy.pinned:
            return policy.pinned.told_date
        # A benchmark must read the same on any day, or its scores could not be compared.
        is_dated = self._study.date_group or not self._study.answers_scope["experiment"]
        return policy.today if is_dated else None


def _is_enough(closing: ClosingRecord, brief: Brief) -> bool:
    is_quorate = len(closing.seats) >= brief.panel.quorum
    return is_quorate and (brief.panel.adaptive or not closing.early_stop)


def _holds(closing: ClosingRecord, brief: Brief) -> bool:
    return _is_enough(closing, brief) and used_these_people(closing, brief.quantity.people)


def _rounds_with_the_same_people(closings: Sequence[ClosingRecord], brief: Brief) -> int:
    differing = (c.round - 1 for c in closings if not used_these_people(c, brief.quantity.people))
    return next(differing, len(closings))


def _last_answers(replies: Sequence[ReplyRecord]) -> list[ReplyRecord]:
    answers = [reply for reply in replies if reply.status == "valid" and reply.seat != MEDIATOR]
    last = max((reply.round for reply in answers), default=0)
    return [reply for reply in answers if reply.round == last]


def _answers(transcript: Transcript) -> int:
    return sum(reply.status == "valid" for reply in transcript.replies)


def _best_of(offers: Sequence[Transcript], quorum: int) -> Transcript:
    """The offer with most answers. Where a round lacks its quorum, the absent may try anew."""
    best = max(offers, key=_answers, default=Transcript())
    replies = list(best.replies)
    # A first answer has seen nothing of its own elicitation, so it can fill a seat in another.
    spare = {
        reply.seat: reply
        for offer in reversed(offers if not best.closings else ())
        for reply in offer.replies
        if (reply.round, reply.status) == (1, "valid")
        if reply.seat != MEDIATOR and not best.answer(1, reply.seat)
    }
    replies = [r for r in replies if r.round > 1 or r.seat not in spare] + [*spare.values()]
    seated = {(r.round, r.seat) for r in replies if r.status == "valid" and r.seat != MEDIATOR}

    def is_settled(reply: ReplyRecord) -> bool:
        is_quorate = sum(round == reply.round for round, _ in seated) >= quorum
        return is_quorate or reply.seat == MEDIATOR or (reply.round, reply.seat) in seated

    return Transcript(tuple(filter(is_settled, replies)), best.closings)
