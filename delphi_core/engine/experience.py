"""What a call is likely to use, learned from the journal's calls of the same kind."""

from dataclasses import dataclass
from functools import cache
from statistics import fmean

from delphi_core.engine.workload import PlannedCall
from delphi_core.protocol.transcript import ReplyRecord
from delphi_core.providers.contract import Usage
from delphi_core.providers.model import Model
from delphi_core.store.journal import Journal

# Assumed, for a model that has not answered in this warehouse.
USUAL_REPLY_TOKENS = 400
_SAMPLE = 200
_KINDS = {
    "first answer": "seat NOT IN ('mediator', 'reader') AND round = 1",
    "revision": "seat NOT IN ('mediator', 'reader') AND round > 1",
    "mediator": "seat = 'mediator'",
    "reader": "seat = 'reader'",
}


@dataclass(frozen=True)
class _Habits:
    """Means over a model's calls of one kind."""

    tokens_a_byte: float
    # The last part of the prompt, which in a revision or for a mediator holds the panel's replies.
    last_part_bytes: float
    output_tokens: float
    cache_read_share: float
    cache_write_share: float
    attempts: float


class Experience:
    def __init__(self, journal: Journal, study: str) -> None:
        self._journal, self._study = journal, study
        self._habits = cache(self._learn)

    def likely_use(self, call: PlannedCall) -> tuple[Usage, float]:
        """The tokens of one attempt, and the number of attempts."""
        kind: str = call.turn.role
        if kind == "expert":
            kind = "first answer" if call.turn.round == 1 else "revision"
        habits, cap = self._habits(call.model, kind), call.cap()
        if habits is None:
            # A model that has only given first answers will revise at about that length.
            first = self._habits(call.model, "first answer")
            carried = call.carried * min(USUAL_REPLY_TOKENS, cap)
            output = round(first.output_tokens) if first else USUAL_REPLY_TOKENS
            return Usage(call.prompt.likely + carried, min(output, cap)), 1.0
        carried_bytes = habits.last_part_bytes if kind in ("revision", "mediator") else 0
        sent = (call.prompt.size + carried_bytes) * habits.tokens_a_byte
        sent += call.remembered * min(USUAL_REPLY_TOKENS, habits.output_tokens)
        read, written = int(sent * habits.cache_read_share), int(sent * habits.cache_write_share)
        return Usage(round(sent), round(habits.output_tokens), read, written), habits.attempts

    def _learn(self, model: Model, kind: str) -> _Habits | None:
        effort = f"= '{model.effort}'" if model.effort else "IS NULL"
        where = f"{_KINDS[kind]} AND json_extract(request, '$.effort') {effort}"
        replies = self._journal.paid_replies(ReplyRecord, model.name, self._study, where, _SAMPLE)
        firsts = [reply for reply in replies if reply.attempt == 1]
        if not firsts:
            return None
        size = cache(self._journal.text_size)
        parts = (part for r in replies for part in (r.request["system"], *r.request["user"]))
        sent = sum(reply.input_tokens or 0 for reply in replies)
        return _Habits(
            tokens_a_byte=sent / max(sum(map(size, parts)), 1),
            last_part_bytes=fmean(size(reply.request["user"][-1]) for reply in firsts),
            output_tokens=fmean(reply.output_tokens or 0 for reply in replies),
            cache_read_share=sum(reply.cache_read_tokens or 0 for reply in replies) / sent,
            cache_write_share=sum(reply.cache_write_tokens or 0 for reply in replies) / sent,
            attempts=len(replies) / len(firsts),
        )
