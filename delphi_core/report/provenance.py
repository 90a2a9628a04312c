"""The models, prompts, tokens, cost and versions behind a study."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from delphi_core.audit.archive import StudyArchive
from delphi_core.engine.forecast import total
from delphi_core.estimates.result import ResultRecord
from delphi_core.grouping import grouped
from delphi_core.protocol.prompts import EVIDENCE_TAG
from delphi_core.protocol.transcript import MEDIATOR, ReplyRecord

_WITHOUT_TEXT = r'<evidence id="\1">\n[as shown above]\n</evidence>'


@dataclass(frozen=True)
class ModelUsage:
    """A sum is None if any of its parts is unknown."""

    model: str
    purpose: str
    served_as: list[str]
    endpoints: list[str]
    calls: int
    rejected: int
    input_tokens: float | None
    output_tokens: float | None
    cost_usd: float | None


def _with_effort(reply: ReplyRecord) -> str:
    effort = reply.request.get("effort")
    return f"{reply.model} at effort {effort}" if effort else reply.model


def usage(record: StudyArchive) -> list[ModelUsage]:
    """Every reply that was paid for, whether or not a current result uses it."""
    groups = grouped(
        ((_with_effort(reply), _purpose(record, reply)), reply)
        for reply in _replies(record)
        if not reply.copied_from
    )
    return [
        ModelUsage(
            model=model,
            purpose=purpose,
            served_as=sorted({reply.served_model for reply in replies if reply.served_model}),
            endpoints=sorted({reply.request["endpoint"] for reply in replies}),
            calls=len(replies),
            rejected=sum(reply.status != "valid" for reply in replies),
            input_tokens=total([reply.input_tokens for reply in replies]),
            output_tokens=total([reply.output_tokens for reply in replies]),
            cost_usd=total([reply.cost_usd for reply in replies]),
        )
        for (model, purpose), replies in sorted(groups.items())
    ]


def _replies(record: StudyArchive) -> list[ReplyRecord]:
    of_panels = (reply for one in record.transcripts.values() for reply in one.replies)
    return [*of_panels, *record.reader_replies]


def _purpose(record: StudyArchive, reply: ReplyRecord) -> str:
    if reply.elicitation_id in record.readings:
        return "reading the library"
    return "experiments" if record.elicitations[reply.elicitation_id].experiment else "estimates"


def prompts(record: StudyArchive, results: Iterable[ResultRecord]) -> list[tuple[str, str]]:
    """Titles and texts: each system prompt, then one quantity's prompts without their evidence."""
    asked = {r.quantity: record.transcripts[r.elicitation_id] for r in results if r.elicitation_id}
    systems = {reply.request["system"]: reply for t in asked.values() for reply in t.replies}
    systems |= {reply.request["system"]: reply for reply in record.reader_replies}
    parts: list[tuple[str, Sequence[str]]] = [
        (f"System prompt of the {reply.persona or reply.seat}", [sha256])
        for sha256, reply in sorted(systems.items(), key=lambda pair: pair[1].seat)
    ]
    for quantity, transcript in list(asked.items())[:1]:
        turns = grouped((_turn(reply), reply) for reply in transcript.replies)
        parts += [(f"{turn}, on {quantity}", turns[turn][0].request["user"]) for turn in turns]
    texts = record.intact_texts(sha256 for _, hashes in parts for sha256 in hashes)
    return [
        (title, EVIDENCE_TAG.sub(_WITHOUT_TEXT, "\n\n".join(texts[h] for h in hashes)))
        for title, hashes in parts
    ]


def _turn(reply: ReplyRecord) -> str:
    return (
        f"Round {reply.round} prompt to {'the mediator' if reply.seat == MEDIATOR else 'an expert'}"
    )


def versions(record: StudyArchive) -> dict[str, list[str]]:
    found = [pair for run in record.runs for pair in run.versions.items()]
    found += [("prompt templates", reply.request["templates"]) for reply in _replies(record)]
    return grouped(dict.fromkeys(found))
