"""What an elicitation leaves behind. Each class is a table of the journal and of the warehouse."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from delphi_core.protocol.quotations import Quotation
from delphi_core.providers.contract import Ending
from delphi_core.store.codec import Record
from delphi_core.store.journal import Journal

MEDIATOR = "mediator"
READER = "reader"

ReplyStatus = Literal["valid", "invalid", "truncated", "refused", "context_cut"]
FailureCause = Literal["quorum", "rejected", "transport"]


@dataclass(frozen=True, kw_only=True)
class ElicitationRecord(Record):
    TABLE = "elicitations"
    elicitation_id: str
    study: str
    experiment: str
    quantity: str
    fingerprint: str
    replicate: int
    # The fingerprint without people's judgements, which arrive while the elicitation is open.
    inputs_hash: str
    inputs: dict[str, Any]
    fresh_since: datetime | None
    # The date that its experts are told is today, as YYYY-MM-DD. It is in no fingerprint.
    told_date: str | None = None
    run_id: str


@dataclass(frozen=True, kw_only=True)
class ReplyRecord(Record):
    TABLE = "replies"
    elicitation_id: str
    round: int
    seat: str
    attempt: int
    # How often the elicitation had fallen below its quorum; each time grants further attempts.
    trial: int
    persona: str | None
    model: str
    served_model: str | None
    request: dict[str, Any]
    text: str
    status: ReplyStatus
    problem: str | None
    # How the provider said that it ended, and the version of the checks that gave its status.
    ending: Ending | None
    rules: int
    low: float | None = None
    estimate: float | None = None
    high: float | None = None
    rationale: str | None = None
    evidence_ids: list[str] | None = None
    quotations: list[Quotation] | None = None
    objection: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    charged_usd: float | None = None
    seconds: float
    copied_from: str | None = None
    run_id: str

    @property
    def origin(self) -> str:
        """The elicitation that paid for it."""
        return self.copied_from or self.elicitation_id


@dataclass(frozen=True, kw_only=True)
class LostCallRecord(Record):
    TABLE = "lost_calls"
    elicitation_id: str
    model: str
    problem: str
    charged_usd: float | None
    run_id: str


@dataclass(frozen=True)
class EarlyStop:
    """Why an adaptive panel made no further call."""

    round: int
    # The span of the estimates, as a share of the median 90% range.
    spread: float
    # The seats that were never asked.
    not_needed: list[str]
    reason: str


@dataclass(frozen=True, kw_only=True)
class ClosingRecord(Record):
    TABLE = "closings"
    elicitation_id: str
    round: int
    seats: list[str]
    missing: dict[str, str]
    people: list[dict[str, Any]]
    early_stop: EarlyStop | None = None


def is_finished(closings: Sequence[ClosingRecord], rounds: int) -> bool:
    """Whether an elicitation that was designed with so many rounds has come to its end."""
    return len(closings) == rounds or any(closing.early_stop for closing in closings)


@dataclass(frozen=True, kw_only=True)
class FailureRecord(Record):
    TABLE = "failures"
    elicitation_id: str
    cause: FailureCause
    problem: str
    run_id: str

    @property
    def is_lasting(self) -> bool:
        """Whether it would happen again, unlike an outage."""
        return self.cause != "transport"


@dataclass(frozen=True)
class Transcript:
    """All that is stored of one elicitation, in the order in which it happened."""

    replies: tuple[ReplyRecord, ...] = ()
    closings: tuple[ClosingRecord, ...] = ()
    failures: tuple[FailureRecord, ...] = ()

    @property
    def trial(self) -> int:
        return sum(failure.cause == "quorum" for failure in self.failures)

    @property
    def standing_failure(self) -> FailureRecord | None:
        """The last failure, unless a reply has come since."""
        last = self.failures[-1] if self.failures else None
        is_past = last and self.replies and self.replies[-1].recorded_at > last.recorded_at
        return None if is_past else last

    @cached_property
    def _by_turn(self) -> dict[tuple[int, str], list[ReplyRecord]]:
        turns: dict[tuple[int, str], list[ReplyRecord]] = {}
        for reply in self.replies:
            turns.setdefault((reply.round, reply.seat), []).append(reply)
        return turns

    def attempts(self, round: int, seat: str) -> list[ReplyRecord]:
        return self._by_turn.get((round, seat), [])

    def answer(self, round: int, seat: str) -> ReplyRecord | None:
        return next((r for r in self.attempts(round, seat) if r.status == "valid"), None)

    def goes_beyond(self, round: int) -> bool:
        """Whether it holds a summary of this round, or anything later."""
        return bool(self.attempts(round, MEDIATOR)) or any(r.round > round for r in self.replies)


def read_transcript(journal: Journal, elicitation_id: str) -> Transcript:
    return Transcript(
        tuple(journal.select(ReplyRecord, elicitation_id=elicitation_id)),
        tuple(journal.select(ClosingRecord, elicitation_id=elicitation_id)),
        tuple(journal.select(FailureRecord, elicitation_id=elicitation_id)),
    )
