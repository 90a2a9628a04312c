"""What the dossier says of each quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.history import Change
from delphi_core.estimates.fingerprint import stored_support
from delphi_core.estimates.result import ResultRecord
from delphi_core.grouping import grouped
from delphi_core.library.selections import is_passage
from delphi_core.protocol.judgements import Judgement, round_judgements
from delphi_core.protocol.quotations import Quotation
from delphi_core.protocol.replies import parse_summary
from delphi_core.protocol.transcript import MEDIATOR, ReplyRecord, Transcript
from delphi_core.report.axis import Axis, axis_for
from delphi_core.report.highlights import Highlights
from delphi_core.report.libraries import LibraryUse
from delphi_core.stats.measures import Fit
from delphi_core.stats.support import Scale, Support
from delphi_core.study.values import Evidence

_CURVE_STEPS = 50


@dataclass(frozen=True)
class QuotationLink:
    """Words that were not found have neither a source nor anchors."""

    text: str
    source: str = ""
    anchor: str = ""
    target: str = ""


@dataclass(frozen=True)
class RoundAnswer:
    round: int
    judgement: Judgement
    # The 5th, 50th and 95th percentiles.
    points: tuple[float, ...]
    cited: Sequence[str]
    quotations: list[QuotationLink]


@dataclass(frozen=True)
class Expert:
    answers: list[RoundAnswer]
    # A share of the pool. None for an expert who dropped out.
    weight: float | None


@dataclass(frozen=True)
class Chapter:
    result: ResultRecord
    history: list[Change]
    inputs: Mapping[str, Any]
    told_date: str | None
    experts: list[Expert]
    # The mediator's summary of each round that has one.
    feedback: dict[int, dict[str, list[str]]]
    rejected: list[ReplyRecord]
    axis: Axis
    # The best fit's density along the axis: places, and heights from 0 to 100.
    curve: list[tuple[float, int]]
    library: LibraryUse | None
    # What to call each piece of its evidence, by id.
    names: Mapping[str, str]

    @property
    def has_carried_answers(self) -> bool:
        return any(one.judgement.carried_forward for each in self.experts for one in each.answers)

    @property
    def quotations(self) -> list[QuotationLink]:
        return [one for each in self.experts for a in each.answers for one in a.quotations]


class _Sources:
    """Names a result's evidence by today's files and pages, and links quotations to it."""

    def __init__(
        self,
        record: StudyArchive,
        result: ResultRecord,
        library: LibraryUse | None,
        highlights: Highlights,
    ) -> None:
        self._record, self._quantity, self._highlights = record, result.quantity, highlights
        excerpts = library.excerpts if library else ()
        self._passages = {one.id: one for excerpt in excerpts for one in excerpt.passages}
        self.names = {
            name: "a passage" if is_passage(name, sha256) else name
            for name, sha256 in result.evidence.items()
        } | {name: passage.source for name, passage in self._passages.items()}

    def cited(self, ids: Sequence[str]) -> list[str]:
        passages = {name: self._passage(name) for name in ids}
        return list(dict.fromkeys(one.source if one else name for name, one in passages.items()))

    def link(self, quotation: Quotation, reply: ReplyRecord) -> QuotationLink:
        name = quotation.evidence_id
        if name is None:
            return QuotationLink(quotation.text)
        if passage := self._passage(name):
            source = passage.source_at(quotation.start or 0)
        else:
            source = f"{name}, page {quotation.page}" if quotation.page else name
        who = f"{self._quantity} {reply.seat}{reply.round}"
        return QuotationLink(quotation.text, source, *self._highlights.add(quotation, who))

    def _passage(self, name: str) -> Evidence | None:
        """Under sequential memory, an expert also sees the passages of earlier quantities."""
        latest = self._record.latest_passages.get(name)
        return self._passages.get(name) or (latest.with_text("") if latest else None)


def chapter(
    record: StudyArchive,
    result: ResultRecord,
    history: list[Change],
    library: LibraryUse | None,
    highlights: Highlights,
) -> Chapter:
    """Adds the quotations that it links to `highlights`."""
    sources = _Sources(record, result, library, highlights)
    elicitation = record.elicitations.get(result.elicitation_id or "")
    transcript = record.transcripts.get(result.elicitation_id or "", Transcript())
    support = stored_support(result.support)
    answers = _answers(transcript, support, sources)
    shown = [result.estimate, result.p05, result.p95, result.in_force.p05, result.in_force.p95]
    axis = axis_for([*shown, *(point for a in answers for point in a.points)], _scale(support))
    total = sum(member.weight for member in result.members)
    weights = {member.label: member.weight / total for member in result.members}
    return Chapter(
        result=result,
        history=history,
        inputs=elicitation.inputs if elicitation else {},
        told_date=elicitation.told_date if elicitation else None,
        experts=[
            Expert(own, weights.get(own[0].judgement.label))
            for own in grouped((answer.judgement.label, answer) for answer in answers).values()
        ],
        feedback={
            closing.round: parse_summary(reply.text)
            for closing in transcript.closings
            if (reply := transcript.answer(closing.round, MEDIATOR))
        },
        rejected=[reply for reply in transcript.replies if reply.status != "valid"],
        axis=axis,
        curve=_curve(result.fits[0], axis) if result.fits else [],
        library=library,
        names=sources.names,
    )


def _scale(support: Support) -> Scale:
    """Even a quantity that is pooled on the linear scale may need a logarithmic axis."""
    return "log" if support.scale == "linear" and support.lower >= 0 else support.scale


def _answers(transcript: Transcript, support: Support, sources: _Sources) -> list[RoundAnswer]:
    answers = []
    for round in (closing.round for closing in transcript.closings):
        for one in round_judgements(transcript, round):
            reply = transcript.answer(round, one.expert) if one.kind == "model" else None
            cited = sources.cited(reply.evidence_ids or []) if reply else []
            links = [sources.link(each, reply) for each in reply.quotations or []] if reply else []
            answers.append(RoundAnswer(round, one, one.three_points(support), cited, links))
    return answers


def _curve(fit: Fit, axis: Axis) -> list[tuple[float, int]]:
    """From the mass in equal steps of the axis, so that areas are chances on any scale."""
    if fit.family == "point":
        return []
    edges = np.linspace(0, 100, _CURVE_STEPS + 1)
    masses = np.diff(fit.distribution().cdf([axis.value(edge) for edge in edges]))
    if not masses.max() > 0:
        return []
    places, heights = (edges[1:] + edges[:-1]) / 2, np.rint(100 * masses / masses.max())
    return list(zip(places.tolist(), heights.astype(int).tolist(), strict=True))
