"""The judgements of a round, models' and people's alike."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from delphi_core.errors import DelphiError
from delphi_core.protocol.transcript import ClosingRecord, ReplyRecord, Transcript
from delphi_core.stats.support import Support
from delphi_core.study.values import PersonJudgement

if TYPE_CHECKING:
    from delphi_core.stats.distribution import Belief

_THREE_LEVELS = (0.05, 0.5, 0.95)
_STATED = ("expert", "levels", "values", "rationale")


@dataclass(frozen=True)
class Assessment:
    """An expert's percentiles."""

    expert: str
    kind: Literal["model", "person"]
    levels: tuple[float, ...]
    values: tuple[float, ...]
    model: str | None = field(default=None, kw_only=True)
    persona: str | None = field(default=None, kw_only=True)

    @property
    def label(self) -> str:
        """Unique on a panel, even if a person is called A."""
        return self.expert if self.kind == "model" else f"{self.expert} (person)"

    @property
    def estimate(self) -> float:
        return self.values[self.levels.index(0.5)]

    def belief(self, support: Support) -> "Belief":
        from delphi_core.stats.distribution import Belief

        return Belief(self.values, support, self.levels)

    def three_points(self, support: Support) -> tuple[float, ...]:
        """The 5th, 50th and 95th percentiles, whichever ones were stated."""
        if self.levels == _THREE_LEVELS:
            return self.values
        return tuple(map(self.belief(support).quantile, _THREE_LEVELS))


@dataclass(frozen=True)
class Judgement(Assessment):
    rationale: str
    # A person did not answer this round, and their earlier answer stood.
    carried_forward: bool = field(default=False, compare=False, kw_only=True)


def model_judgement(reply: ReplyRecord) -> Judgement:
    low, estimate, high = reply.low, reply.estimate, reply.high
    assert low is not None and estimate is not None and high is not None  # noqa: PT018
    values, rationale = (low, estimate, high), reply.rationale or ""
    return Judgement(
        reply.seat,
        "model",
        _THREE_LEVELS,
        values,
        rationale,
        model=reply.model,
        persona=reply.persona,
    )


def standing_answers(rows: Iterable[PersonJudgement], round: float) -> list[Judgement]:
    """Each person's last answer up to this round, by name."""
    answered = sorted((row for row in rows if row.values and row.round <= round), key=_turn)
    latest = {row.expert: row for row in answered}
    return [
        Judgement(
            row.expert,
            "person",
            row.levels,
            row.values,
            row.rationale,
            carried_forward=row.round < round,
        )
        for row in latest.values()
    ]


def _turn(row: PersonJudgement) -> tuple[str, int]:
    return row.expert, row.round


def stated(person: Judgement | PersonJudgement) -> dict[str, Any]:
    """What a person said, as JSON holds it."""
    said = (person.expert, list(person.levels), list(person.values), person.rationale)
    return dict(zip(_STATED, said, strict=True))


def used_these_people(closing: ClosingRecord, rows: Sequence[PersonJudgement]) -> bool:
    """A round that stopped a panel early must also have left no later answer unused."""
    used = [{key: person[key] for key in _STATED} for person in closing.people]
    rounds = (closing.round, math.inf) if closing.early_stop else (closing.round,)
    return all(used == [*map(stated, standing_answers(rows, round))] for round in rounds)


def round_judgements(transcript: Transcript, round: int) -> list[Judgement]:
    """The judgements that a closed round used."""
    closing, judgements = transcript.closings[round - 1], []
    for seat in closing.seats:
        reply = transcript.answer(round, seat)
        if reply is None:
            raise DelphiError(
                f"the journal lacks the reply of expert {seat} in round {round} of elicitation "
                f"{closing.elicitation_id}"
            )
        judgements.append(model_judgement(reply))
    # Format 1 did not record it. There, an answer that is the last one word for word was carried.
    before = transcript.closings[round - 2].people if round > 1 else []
    return judgements + [
        Judgement(
            *(p["expert"], "person", tuple(p["levels"]), tuple(p["values"]), p["rationale"]),
            carried_forward=p.get("carried_forward", p in before),
        )
        for p in closing.people
    ]
