"""The anonymous feedback on a closed round. Code computes its numbers, never the mediator."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from delphi_core.hashing import text_hash
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import Judgement, round_judgements
from delphi_core.protocol.replies import parse_summary
from delphi_core.protocol.transcript import MEDIATOR, Transcript


@dataclass(frozen=True)
class View:
    """A judgement without its author."""

    low: float
    estimate: float
    high: float
    rationale: str


@dataclass(frozen=True)
class Spread:
    experts: int
    least: float
    median: float
    mean: float
    greatest: float
    median_low: float
    median_high: float


@dataclass(frozen=True)
class Feedback:
    round: int
    spread: Spread
    # None if the mediator gave no valid summary.
    summary: dict[str, list[str]] | None


def anonymous_views(brief: Brief, judgements: Sequence[Judgement], seed: str) -> list[View]:
    """The judgements in an order that `seed` alone decides, on any version of Python."""
    views = []
    for judgement in sorted(judgements, key=lambda one: text_hash(f"{seed}/{one.label}")):
        low, estimate, high = judgement.three_points(brief.quantity.support)
        views.append(View(low, estimate, high, brief.anonymise(judgement.rationale)))
    return views


def spread(views: Sequence[View]) -> Spread:
    estimates = [view.estimate for view in views]
    return Spread(
        experts=len(views),
        least=min(estimates),
        median=statistics.median(estimates),
        mean=statistics.fmean(estimates),
        greatest=max(estimates),
        median_low=statistics.median(view.low for view in views),
        median_high=statistics.median(view.high for view in views),
    )


def round_views(brief: Brief, transcript: Transcript, round: int) -> list[View]:
    seed = f"{transcript.closings[round - 1].elicitation_id}/{round}"
    return anonymous_views(brief, round_judgements(transcript, round), seed)


def round_feedback(brief: Brief, transcript: Transcript, round: int) -> Feedback:
    reply, hide = transcript.answer(round, MEDIATOR), brief.anonymise
    summary = None
    if reply:
        summary = {name: [*map(hide, points)] for name, points in parse_summary(reply.text).items()}
    return Feedback(round, spread(round_views(brief, transcript, round)), summary)
