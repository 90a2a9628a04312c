"""Checks a mediator's reply against the feedback that the experts were then sent."""

import re
from collections.abc import Iterator, Mapping

from delphi_core.protocol.anonymity import REMOVED
from delphi_core.protocol.prompts import as_data
from delphi_core.protocol.replies import parse_summary
from delphi_core.protocol.transcript import MEDIATOR, ReplyRecord, Transcript

# The first line holds the statistics, which are not the mediator's.
_SUMMARY_SENT = re.compile(r"\n<feedback>\n[^\n]*\n?(.*?)\n?</feedback>", re.DOTALL)


def reworded_rounds(transcript: Transcript, texts: Mapping[str, str]) -> Iterator[int]:
    """The rounds whose stored summary is not the one that was passed on."""
    paid = [r for r in transcript.replies if r.round > 1 and not r.copied_from]
    for round in sorted({reply.round - 1 for reply in paid}):
        readers = (r for r in paid if r.round == round + 1 and r.seat != MEDIATOR)
        sent = {summary for reply in readers for summary in _summaries_sent(reply, texts)}
        written = _as_feedback(transcript.answer(round, MEDIATOR))
        if not all(_is_anonymised(written, summary) for summary in sent):
            yield round


def _summaries_sent(reply: ReplyRecord, texts: Mapping[str, str]) -> Iterator[str]:
    # The feedback is a prompt's last part, unless a request to answer again follows it.
    for sha256 in reply.request["user"][-2:]:
        if found := _SUMMARY_SENT.search(texts.get(sha256, "")):
            yield found[1]


def _as_feedback(reply: ReplyRecord | None) -> str:
    """As the prompts on record have it, whatever today's template says."""
    lines = []
    for name, points in parse_summary(reply.text).items() if reply else ():
        heading = [f"{name.replace('_', ' ').capitalize()}:"] if points else []
        lines += [*heading, *(f"- {as_data(point)}" for point in points)]
    return "\n".join(lines)


def _is_anonymised(written: str, sent: str) -> bool:
    """Whether the two are the same, but for what was taken out as a name."""
    first, *others = sent.split(REMOVED)
    if not (others and written.startswith(first)):
        return written == sent
    position = len(first)
    for piece in others[:-1]:
        if (position := written.find(piece, position + 1)) < 0:
            return False
        position += len(piece)
    return written[position + 1 :].endswith(others[-1])
