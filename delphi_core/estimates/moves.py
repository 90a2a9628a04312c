"""Whether one result of a quantity differs from another by more than the panel's own noise."""

from collections.abc import Callable
from dataclasses import dataclass

from delphi_core.estimates.result import ResultRecord
from delphi_core.protocol.transcript import Transcript
from delphi_core.stats.noise import FirstAnswer, PanelDraw, beyond_noise
from delphi_core.store.codec import Record


@dataclass(frozen=True, kw_only=True)
class MoveRecord(Record):
    """A result against the one before it. A move that cannot be judged has no record."""

    TABLE = "moves"
    result_id: str
    previous_id: str
    beyond_noise: bool


def judge_move(
    before: ResultRecord, after: ResultRecord, transcript_of: Callable[[str], Transcript]
) -> bool | None:
    """Whether the move is beyond noise. None where that cannot be judged, as for an override."""
    if before.source != "panel" or after.source != "panel":
        return None
    old, new = (_draw(one, transcript_of(str(one.elicitation_id))) for one in (before, after))
    return beyond_noise(old, new)


def _draw(result: ResultRecord, transcript: Transcript) -> PanelDraw:
    pool = result.basis.pool
    assert pool
    replies = filter(None, (transcript.answer(1, seat) for seat in transcript.closings[0].seats))
    first_answers = [
        FirstAnswer((reply.seat, reply.model, reply.persona), reply.estimate, reply.origin)
        for reply in replies
        if reply.estimate is not None
    ]
    people = [(one.expert, one.estimate) for one in result.members if one.kind == "person"]
    return PanelDraw(
        result.estimate,
        result.models_estimate,
        first_answers,
        [one.estimate for one in result.members if one.kind == "model"],
        result.support["scale"],
        terms=(result.unit, vars(pool) | {"weights": None}, people),
        weights=pool.weights,
    )


def move_label(is_beyond_noise: bool | None) -> str:
    return {True: "beyond noise", False: "within noise", None: ""}[is_beyond_noise]
