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
from delphi_core.protocol.judgements import Judgement, round_judgements
from delphi_core.protocol.replies import parse_summary
from delphi_core.protocol.transcript import MEDIATOR, ReplyRecord, Transcript
from delphi_core.report.axis import Axis, axis_for
from delphi_core.stats.measures import Fit
from delphi_core.stats.support import Scale, Support

_CURVE_STEPS = 50


@dataclass(frozen=True)
class RoundAnswer:
    round: int
    judgement: Judgement
    # The 5th, 50th and 95th percentiles.
    points: tuple[float, ...]
    cited: Sequence[str]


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
    experts: list[Expert]
    # The mediator's summary of each round that has one.
    feedback: dict[int, dict[str, list[str]]]
    rejected: list[ReplyRecord]
    axis: Axis
    # The best fit's density along the axis: places, and heights from 0 to 100.
    curve: list[tuple[float, int]]


def chapter(record: StudyArchive, result: ResultRecord, history: list[Change]) -> Chapter:
    elicitation = record.elicitations.get(result.elicitation_id or "")
    transcript = record.transcripts.get(result.elicitation_id or "", Transcript())
    support = stored_support(result.support)
    answers = _answers(transcript, support)
    shown = [result.estimate, result.p05, result.p95, result.in_force.p05, result.in_force.p95]
    axis = axis_for([*shown, *(point for a in answers for point in a.points)], _scale(support))
    total = sum(member.weight for member in result.members)
    weights = {member.label: member.weight / total for member in result.members}
    return Chapter(
        result=result,
        history=history,
        inputs=elicitation.inputs if elicitation else {},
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
    )


def _scale(support: Support) -> Scale:
    """Even a quantity that is pooled on the linear scale may need a logarithmic axis."""
    return "log" if support.scale == "linear" and support.lower >= 0 else support.scale


def _answers(transcript: Transcript, support: Support) -> list[RoundAnswer]:
    answers = []
    for round in (closing.round for closing in transcript.closings):
        for one in round_judgements(transcript, round):
            reply = transcript.answer(round, one.expert) if one.kind == "model" else None
            cited = (reply.evidence_ids if reply else None) or []
            answers.append(RoundAnswer(round, one, one.three_points(support), cited))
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
