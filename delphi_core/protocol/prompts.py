"""Builds requests from the templates. What calls share comes first, for providers' caches."""

import math
import re
from dataclasses import replace
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from delphi_core.formatting import PROBABILITY
from delphi_core.hashing import text_hash
from delphi_core.protocol.brief import Brief, Reading
from delphi_core.protocol.feedback import (
    Feedback,
    View,
    anonymous_views,
    round_feedback,
    round_views,
    spread,
)
from delphi_core.protocol.judgements import model_judgement, standing_answers
from delphi_core.protocol.replies import EXPERT_SCHEMA, MEDIATOR_SCHEMA, READER_SCHEMA, short_ids
from delphi_core.protocol.steps import Turn
from delphi_core.protocol.transcript import MEDIATOR, Transcript
from delphi_core.providers.contract import Block, Request
from delphi_core.providers.reply_cap import reply_cap
from delphi_core.providers.tokens import prompt_size
from delphi_core.stats.support import Support
from delphi_core.study.values import Evidence, Persona, Quantity

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
_OUR_TAGS = re.compile(
    r"<(?=\s*/?\s*(?:context|evidence|source|passage|question|assumption|baseline|prior|earlier"
    r"|answer|feedback)\b)",
    re.IGNORECASE,
)
# The id and the text of each piece of evidence in a prompt. No data can hold these tags.
EVIDENCE_TAG = re.compile(r'<evidence id="([^"]*)">\n(.*?)\n</evidence>', re.DOTALL)


def as_data(text: str) -> str:
    """Keep a text from opening or closing the tags that mark it as data."""
    return _OUR_TAGS.sub("&lt;", text)


def _figure(value: float) -> str:
    """A plain decimal with no exponent, so that it reads in one way only."""
    return format(Decimal(f"{value:.0f}" if abs(value) >= 1e8 else f"{value:.8g}"), "f")


def _unit(quantity: Quantity) -> str:
    support = quantity.support
    if quantity.unit == PROBABILITY:
        return f"a probability, written as a fraction {support.describe()} (never a percentage)"
    return f"a number in {quantity.unit}, {support.describe()}"


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"data": as_data, "figure": _figure, "unit": _unit}
    return environment


@cache
def templates_version() -> str:
    """Recorded with each request, and no part of any fingerprint."""
    return text_hash("".join(path.read_text("utf-8") for path in sorted(_TEMPLATES.iterdir())))[:12]


def _render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values).strip()


def feedback_text(feedback: Feedback) -> str:
    """The feedback as experts read it, whether they are models or people."""
    return _render("feedback", feedback=feedback)


@cache
def system_prompt(persona: Persona | None) -> str:
    """An expert's or, with no persona, the mediator's. It is the same for every quantity."""
    return _render("expert_system", persona=persona) if persona else _render("mediator_system")


@lru_cache(maxsize=8)
def _shared_text(context: str, evidence: tuple[Evidence, ...]) -> str:
    return _render("shared", context=context, evidence=evidence)


def opening_blocks(brief: Brief, seat: str) -> list[Block]:
    """What a seat is sent in every round. Seats differ only in their history."""
    quantity = brief.quantity
    prior = anonymous_views(brief, standing_answers(quantity.prior, math.inf), "prior")
    history = [
        (earlier.quantity, brief.evidence(earlier.quantity, shared=False), view)
        for earlier in brief.history
        if seat in earlier.answers
        for view in anonymous_views(brief, [earlier.answers[seat]], "own")
    ]
    question = _render(
        "question",
        quantity=quantity,
        evidence=brief.evidence(quantity, shared=False),
        baseline=brief.baseline,
        told_date=brief.told_date,
        prior=prior,
        prior_spread=spread(prior) if prior else None,
    )
    blocks = [
        Block(_shared_text(brief.context, brief.evidence(quantity, shared=True)), cached=True),
        Block(_render("history", history=history) if history else ""),
        Block(question, cached=brief.panel.rounds > 1),
    ]
    return [block for block in blocks if block.text]


def evidence_shown(brief: Brief | Reading, turn: Turn) -> list[Evidence]:
    """All the evidence in an expert's prompt: its quantity's, and then what it remembers."""
    if isinstance(brief, Reading) or turn.seat == MEDIATOR:
        return []
    remembered = (earlier.quantity for earlier in brief.history if turn.seat in earlier.answers)
    earlier_items = (item for each in remembered for item in brief.evidence(each, shared=False))
    return [*brief.quantity.evidence, *earlier_items]


def mediator_blocks(brief: Brief, views: list[View]) -> list[Block]:
    return [Block(_render("mediator", quantity=brief.quantity, views=views))]


def build_request(
    brief: Brief | Reading, transcript: Transcript, turn: Turn, elicitation_id: str
) -> Request:
    seed = int(text_hash(f"{elicitation_id}/{turn.name}")[:7], 16)
    if isinstance(brief, Reading):
        request = _reader_request(brief, turn, seed)
    else:
        request = _panel_request(brief, transcript, turn, seed)
    earlier = transcript.attempts(turn.round, turn.seat)
    if earlier and earlier[-1].status in ("invalid", "truncated"):
        again = _render("reask", problem=earlier[-1].problem, turn=turn)
        request = replace(request, blocks=(*request.blocks, Block(again)))
    # The cap depends on the room that the whole prompt leaves.
    cap = reply_cap(request.model, prompt_size(request.texts), turn.cuts, brief.panel.max_tokens)
    return replace(request, max_tokens=cap)


def _panel_request(brief: Brief, transcript: Transcript, turn: Turn, seed: int) -> Request:
    if turn.seat == MEDIATOR:
        model, persona = brief.panel.mediator, None
        blocks = mediator_blocks(brief, round_views(brief, transcript, turn.round))
    else:
        seat = brief.panel.seat(turn.seat)
        model, persona, blocks = seat.model, seat.persona, opening_blocks(brief, turn.seat)
        if own := transcript.answer(turn.round - 1, turn.seat):
            [view] = anonymous_views(brief, [model_judgement(own)], "own")
            feedback = feedback_text(round_feedback(brief, transcript, turn.round - 1))
            blocks.append(Block(_render("revision", round=turn.round, own=view, feedback=feedback)))
    return Request(
        role=turn.role,
        model=model,
        system=system_prompt(persona),
        blocks=tuple(blocks),
        schema=MEDIATOR_SCHEMA if turn.seat == MEDIATOR else EXPERT_SCHEMA,
        max_tokens=0,
        support=brief.quantity.support,
        evidence_ids=tuple(item.id for item in brief.quantity.evidence),
        evidence_texts=tuple(item.text for item in brief.quantity.evidence),
        seed=seed,
    )


def _reader_request(reading: Reading, turn: Turn, seed: int) -> Request:
    assert reading.panel.reader
    passages = dict(zip(short_ids("p", len(reading.passages)), reading.passages, strict=True))
    questions = dict(zip(short_ids("q", len(reading.questions)), reading.questions, strict=True))
    return Request(
        role="reader",
        model=reading.panel.reader,
        system=_render("reader_system"),
        blocks=(
            Block(_render("passages", context=reading.context, passages=passages)),
            Block(_render("reader_questions", questions=questions)),
        ),
        schema=READER_SCHEMA,
        max_tokens=0,
        support=Support(),
        evidence_ids=tuple(passages),
        seed=seed,
        question_ids=tuple(questions),
    )
