"""How long the prompts of a job's remaining calls will be, and whether they fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from delphi_core.protocol.brief import Brief, Reading
from delphi_core.protocol.prompts import (
    build_request,
    mediator_blocks,
    opening_blocks,
    system_prompt,
)
from delphi_core.protocol.steps import MAX_ATTEMPTS, Turn, fewest_turns_ahead, turns_ahead
from delphi_core.protocol.transcript import Transcript
from delphi_core.providers.model import Model
from delphi_core.providers.prices import context_window
from delphi_core.providers.reply_cap import reply_cap
from delphi_core.providers.tokens import PromptSize, fewest_tokens, likely_tokens, most_tokens
from delphi_core.study.values import Panel, Persona, Quantity

SHORT_REPLY_TOKENS = 30
_BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class KnownText:
    """The size of as much of a prompt as is known: three counts of tokens, and one of bytes."""

    fewest: int
    likely: int
    most: int
    size: int

    @classmethod
    def of(cls, texts: list[str], unseen_tokens: int = 0) -> "KnownText":
        unseen = _BYTES_A_TOKEN * unseen_tokens
        return cls(
            fewest_tokens(texts),
            likely_tokens(texts) + unseen_tokens,
            most_tokens(texts) + unseen,
            sum(len(text.encode()) for text in texts) + unseen,
        )


@dataclass(frozen=True)
class PlannedCall:
    turn: Turn
    model: Model
    panel: Panel
    prompt: KnownText
    # How many answers to earlier quantities its prompt will hold, under sequential memory.
    remembered: int = 0
    # An adaptive panel may stop before it.
    is_optional: bool = False

    @property
    def carried(self) -> int:
        """How many replies, yet to be written, will be part of its prompt."""
        if self.turn.role == "mediator":
            return len(self.panel.seats)
        # Its own last answer, and the summary.
        return self.remembered + (2 if self.turn.round > 1 else 0)

    def cap(self, more_cuts: int = 0) -> int:
        """At most: what the prompt has yet to carry can only leave less room."""
        cuts, size = min(self.turn.cuts + more_cuts, MAX_ATTEMPTS - 1), self.prompt.likely
        return reply_cap(self.model, PromptSize(size, size), cuts, self.panel.max_tokens)


def calls_ahead(
    brief: Brief | Reading, transcript: Transcript, remembered: int = 0, unseen_tokens: int = 0
) -> list[PlannedCall]:
    panel, turns = brief.panel, turns_ahead(brief, transcript)
    if isinstance(brief, Reading):
        requests = {turn: build_request(brief, transcript, turn, brief.id) for turn in turns}
        return [PlannedCall(t, r.model, panel, KnownText.of(r.texts)) for t, r in requests.items()]
    opening = [block.text for block in opening_blocks(brief, "")]
    summary = KnownText.of([system_prompt(None), *(b.text for b in mediator_blocks(brief, []))])

    @cache
    def sent_to(persona: Persona) -> KnownText:
        return KnownText.of([system_prompt(persona), *opening], unseen_tokens)

    calls, certain = [], fewest_turns_ahead(brief, transcript) if panel.adaptive else turns
    for turn in turns:
        is_optional = turn not in certain
        if turn.role == "mediator":
            calls.append(PlannedCall(turn, panel.mediator, panel, summary, 0, is_optional))
        else:
            seat = panel.seat(turn.seat)
            prompt = sent_to(seat.persona)
            calls.append(PlannedCall(turn, seat.model, panel, prompt, remembered, is_optional))
    return calls


def calls_of_job(brief: Brief | Reading, transcript: Transcript) -> list[PlannedCall]:
    if isinstance(brief, Reading):
        return calls_ahead(brief, transcript)
    seen = [text for earlier in brief.history for text in own_texts(brief, earlier.quantity)]
    return calls_ahead(brief, transcript, len(brief.history), likely_tokens(seen))


def own_texts(brief: Brief, quantity: Quantity) -> list[str]:
    return [quantity.question, *(item.text for item in brief.evidence(quantity, shared=False))]


def overflow(calls: Iterable[PlannedCall]) -> str | None:
    """Say so if a prompt will not fit its model's context."""
    for call in calls:
        needed = call.prompt.likely + (call.carried + 1) * SHORT_REPLY_TOKENS
        if (window := context_window(call.model)) and needed > window:
            return (
                f"its prompt of about {needed:,} tokens exceeds the context of {call.model}, "
                f"{window:,} tokens"
            )
    return None
