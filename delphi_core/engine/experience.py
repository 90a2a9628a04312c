"""What a call is likely to use, learned from the journal's calls of the same kind."""

from dataclasses import dataclass
from functools import cache
from itertools import islice
from statistics import fmean

from delphi_core.estimates.fingerprint import stored_support
from delphi_core.estimates.result import ResultRecord
from delphi_core.protocol.adaptive import early_stop, first_group
from delphi_core.protocol.call_sizes import PlannedCall
from delphi_core.protocol.judgements import round_judgements
from delphi_core.protocol.transcript import ReplyRecord, read_transcript
from delphi_core.providers.contract import Usage
from delphi_core.providers.model import Model
from delphi_core.store.journal import Journal
from delphi_core.study.values import Panel

# Assumed, for a model that has not answered in this warehouse.
USUAL_REPLY_TOKENS = 400
_SAMPLE = 200
# Assumed for a study with no result: high enough that half as much again pays for full panels.
_USUALLY_DIVIDED = 2 / 3
# With fewer results than this, that assumption makes up the number.
_ENOUGH_RESULTS = 10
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
        self._divided = cache(self._learn_divisions)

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

    def chance_of(self, call: PlannedCall) -> float:
        """That it is made at all."""
        if not call.is_optional:
            return 1.0
        first_group_differs, all_differ = self._divided(call.panel)
        is_first_answer = (call.turn.role, call.turn.round) == ("expert", 1)
        return first_group_differs if is_first_answer else all_differ

    def _learn_divisions(self, panel: Panel) -> tuple[float, float]:
        """In what share of the study's last results the first experts differed, and then all."""
        results = self._journal.newest_first(ResultRecord, study=self._study, experiment="")
        latest: dict[str, ResultRecord] = {}
        seated = {(seat.model.name, seat.persona.role) for seat in panel.seats}
        own = (r for r in results if any((m.model, m.persona) in seated for m in r.members))
        for result in islice(own, _SAMPLE):
            latest.setdefault(result.quantity, result)
        divisions = [(_USUALLY_DIVIDED, _USUALLY_DIVIDED)] * (_ENOUGH_RESULTS - len(latest))
        seats = first_group(panel)
        for result in latest.values():
            everyone = round_judgements(
                read_transcript(self._journal, str(result.elicitation_id)), 1
            )
            group = [one for one in everyone if one.kind == "person" or one.expert in seats]
            support = stored_support(result.support)
            differs = not early_stop(group, support, 1)
            divisions.append((differs, differs and not early_stop(everyone, support, 1)))
        return fmean(first for first, _ in divisions), fmean(whole for _, whole in divisions)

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
