"""Reply schemas and checks. Numbers come from their fields alone, and are never repaired."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from delphi_core.protocol.quotations import checked_quotation
from delphi_core.protocol.transcript import MEDIATOR, ReplyRecord, ReplyStatus
from delphi_core.providers.contract import Reply, Request
from delphi_core.providers.tokens import fewest_tokens
from delphi_core.stats.support import Support
from delphi_core.study.values import Evidence

# Stored with each reply. Raise it when a check changes, and keep the old one in `read_again`.
RULES = 4
FIRST_RULES_WITH_QUOTATIONS = 3
_FIRST_RULES_WITH_OBJECTIONS = 4
SUMMARY_FIELDS = ("arguments_for_higher", "arguments_for_lower", "agreements", "disagreements")
_NUMBER_FIELDS = ("low", "estimate", "high")
_STRINGS = {"type": "array", "items": {"type": "string"}}
_CODE_FENCE = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)
# What models write in a field that they were told to leave empty.
_NO_OBJECTION = re.compile(
    r"\W*(none|null|nil|false|empty|n/?a|not applicable|no|(i have )?no objections?)?\W*"
    r"((the question|it) (is (clear|answerable|well.(posed|defined))|can be answered)"
    r"( as (posed|stated))?\W*)?",
    re.IGNORECASE,
)
# No server's context is shorter than 2,048 tokens, so shorter prompts are never cut.
_UNCUT_TOKENS = 1500
# Its square, which a variance needs, is still a float.
_LARGEST = 1e100


def _strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


_QUOTATION = _strict_object({"evidence_id": {"type": "string"}, "text": {"type": "string"}})
# Reasons come before numbers, and bounds are checked here, as Anthropic refuses them in a schema.
EXPERT_SCHEMA = _strict_object(
    {"quotations": {"type": "array", "items": _QUOTATION}}
    | {"evidence_ids": _STRINGS, "objection": {"type": "string"}, "rationale": {"type": "string"}}
    | {name: {"type": "number"} for name in _NUMBER_FIELDS}
)
MEDIATOR_SCHEMA = _strict_object(dict.fromkeys(SUMMARY_FIELDS, _STRINGS))
_PAIR = _strict_object({"question": {"type": "string"}, "passage": {"type": "string"}})
READER_SCHEMA = _strict_object({"relevant": {"type": "array", "items": _PAIR}})


class InvalidReply(ValueError):
    """The message tells the model what to put right."""


def storable(text: str) -> str:
    """JSON can carry half a surrogate pair, which no database takes."""
    return text.encode(errors="replace").decode()


def _json_object(text: str, *, inner_repeats: bool = False) -> dict[str, Any]:
    """With `inner_repeats`, only the outer object is refused for having a field twice."""
    repeats: list[bool] = []

    def noting_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        repeats.append(len(dict(pairs)) < len(pairs))
        return dict(pairs)

    fenced = _CODE_FENCE.fullmatch(text.strip())
    try:
        content = json.loads(
            fenced[1] if fenced else text,
            parse_int=float,
            object_pairs_hook=noting_repeats,
            strict=False,
        )
    except (json.JSONDecodeError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InvalidReply("it is not one JSON object")
    if repeats[-1] if inner_repeats else any(repeats):
        raise InvalidReply("a field appears twice")
    return content


def parse_answer(text: str, support: Support, rules: int = RULES) -> dict[str, Any]:
    """Return an expert's fields, or raise `InvalidReply`."""
    content = _json_object(text, inner_repeats=rules >= FIRST_RULES_WITH_QUOTATIONS)
    numbers = {name: content.get(name) for name in _NUMBER_FIELDS}
    for name, value in numbers.items():
        if not isinstance(value, float) or not math.isfinite(value):
            raise InvalidReply(f"{name} is not a finite JSON number")
        if abs(value) > _LARGEST:
            raise InvalidReply(f"{name} is too large to compute with")
        if value not in support:
            scale = ", a fraction and not a percentage" if support.scale == "logit" else ""
            raise InvalidReply(f"{name} is {value:.15g}, but must be {support.describe()}{scale}")
    if not content["low"] <= content["estimate"] <= content["high"]:
        raise InvalidReply("the numbers are out of order: low <= estimate <= high must hold")
    if content["low"] == content["high"]:
        raise InvalidReply("the interval has zero width: low must be below high")
    rationale, cited = content.get("rationale"), content.get("evidence_ids")
    if not isinstance(rationale, str) or not rationale.strip():
        raise InvalidReply("the rationale is empty")
    ids = [storable(i) for i in cited if isinstance(i, str)] if isinstance(cited, list) else []
    fields = {**numbers, "rationale": storable(rationale.strip()), "evidence_ids": ids}
    if rules >= _FIRST_RULES_WITH_OBJECTIONS:
        fields["objection"] = _objection(content.get("objection"))
    return fields


def _objection(said: object) -> str | None:
    """A badly formed objection never costs an answer."""
    parts = said if isinstance(said, list) else [said]
    text = " ".join(part.strip() for part in parts if isinstance(part, str))
    return None if _NO_OBJECTION.fullmatch(text[:100]) else storable(text)


def parse_quotations(text: str) -> list[tuple[str, str]]:
    """The cited id and the words of each quotation in a valid answer, however it is formed."""
    listed = _json_object(text, inner_repeats=True).get("quotations") or []
    pairs = (
        (one.get("evidence_id"), one.get("text")) if isinstance(one, dict) else (None, one)
        for one in (listed if isinstance(listed, list) else [listed])
    )
    return [
        (storable(cited) if isinstance(cited, str) else "", storable(words))
        for cited, words in pairs
        if isinstance(words, str)
    ]


def parse_summary(text: str) -> dict[str, list[str]]:
    """Return the mediator's four lists and nothing else, or raise `InvalidReply`."""
    content = _json_object(text)
    for name in SUMMARY_FIELDS:
        points = content.get(name)
        if not isinstance(points, list) or not all(isinstance(point, str) for point in points):
            raise InvalidReply(f"{name} is not a list of strings")
    return {
        name: [storable(point.strip()) for point in content[name] if point.strip()]
        for name in SUMMARY_FIELDS
    }


def short_ids(letter: str, how_many: int) -> list[str]:
    """What a reader calls a batch's questions or passages. It would miscopy a hash."""
    return [f"{letter}{number}" for number in range(1, how_many + 1)]


def parse_relevance(text: str, questions: int, passages: int) -> list[tuple[int, int]]:
    """Return the positions of each question and a passage that bears on it, or raise."""
    pairs = _json_object(text).get("relevant")
    if not isinstance(pairs, list) or not all(isinstance(pair, dict) for pair in pairs):
        raise InvalidReply("relevant is not a list of objects")
    asked, sent = short_ids("q", questions), short_ids("p", passages)
    for pair in pairs:
        # Dropping such a pair could hide the passage that was meant.
        if pair.get("question") not in asked or pair.get("passage") not in sent:
            raise InvalidReply("a pair lacks the id of a question or of a passage that was sent")
    return [(asked.index(pair["question"]), sent.index(pair["passage"])) for pair in pairs]


@dataclass(frozen=True)
class CheckedReply:
    status: ReplyStatus
    problem: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)


def check_reply(request: Request, reply: Reply, shown: Sequence[Evidence] = ()) -> CheckedReply:
    """`shown` is the evidence in an expert's prompt."""
    if reply.ending == "refused":
        return CheckedReply("refused", f"refused ({storable(reply.detail)[:300]})")
    sent = fewest_tokens(request.texts)
    if reply.usage and sent > _UNCUT_TOKENS and reply.usage.input_tokens < 0.8 * sent:
        return CheckedReply(
            "context_cut",
            f"the server read {reply.usage.input_tokens:,} tokens of at least {sent:,} sent; "
            "raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp)",
        )
    if reply.ending == "truncated":
        return CheckedReply("truncated", f"it was cut off at {request.max_tokens:,} tokens")
    if reply.ending == "aborted":
        return CheckedReply("invalid", f"it ended early ({storable(reply.detail)})")
    if request.role == "reader":
        return _verdicts(reply.text, len(request.question_ids), len(request.evidence_ids))
    checked = _parsed(reply.text, None if request.role == "mediator" else request.support, RULES)
    if request.role == "expert" and checked.status == "valid":
        quotations = [checked_quotation(*said, shown) for said in parse_quotations(reply.text)]
        return replace(checked, fields=checked.fields | {"quotations": quotations})
    return checked


def _verdicts(text: str, questions: int, passages: int) -> CheckedReply:
    try:
        parse_relevance(text, questions, passages)
    except InvalidReply as problem:
        return CheckedReply("invalid", str(problem))
    return CheckedReply("valid")


def _parsed(text: str, support: Support | None, rules: int) -> CheckedReply:
    """An expert's answer within this support or, with none, a mediator's summary."""
    try:
        if support is None:
            parse_summary(text)
            return CheckedReply("valid")
        return CheckedReply("valid", fields=parse_answer(text, support, rules))
    except InvalidReply as problem:
        return CheckedReply("invalid", str(problem))


def _was_parsed(reply: ReplyRecord) -> bool:
    """Whether its text decided its status, and not the way in which it ended."""
    # The first rules kept the provider's word on this in the problem alone.
    was_aborted = (
        (reply.problem or "").startswith("it ended early")
        if reply.rules == 1
        else reply.ending == "aborted"
    )
    return not was_aborted and reply.status in ("valid", "invalid")


def reader_status(reply: ReplyRecord, questions: int, passages: int) -> ReplyStatus:
    """The status that a reader's stored reply should have, given the size of its batch."""
    return _verdicts(reply.text, questions, passages).status if _was_parsed(reply) else reply.status


def read_again(reply: ReplyRecord, support: Support) -> ReplyRecord:
    """A stored reply with its answer taken anew from its text, by the rules of its own version."""
    if not _was_parsed(reply):
        return reply
    checked = _parsed(reply.text, None if reply.seat == MEDIATOR else support, reply.rules)
    fields: dict[str, Any] = checked.fields | {"status": checked.status}
    return reply if fields.items() <= vars(reply).items() else replace(reply, **fields)
