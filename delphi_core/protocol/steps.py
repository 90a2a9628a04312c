"""What happens next in an elicitation, given what is stored of it."""

from dataclasses import dataclass
from typing import Any

from delphi_core.protocol.brief import Brief, Reading
from delphi_core.protocol.judgements import standing_answers, stated
from delphi_core.protocol.transcript import MEDIATOR, READER, Transcript
from delphi_core.providers.contract import Role

MAX_ATTEMPTS = 3
_ROLES: dict[str, Role] = {MEDIATOR: "mediator", READER: "reader"}
# Asking again would send the same prompt to the same end.
_FINAL = ("refused", "context_cut")


@dataclass(frozen=True)
class Turn:
    """A call to make. The mediator's turn in round r summarises round r."""

    round: int
    seat: str
    attempt: int
    # How many earlier attempts were cut off; each doubles the cap on the reply.
    cuts: int = 0
    attempts_left: int = MAX_ATTEMPTS

    @property
    def role(self) -> Role:
        return _ROLES.get(self.seat, "expert")

    @property
    def name(self) -> str:
        who = f"expert {self.seat}" if self.role == "expert" else self.role
        again = f" · attempt {self.attempt}" if self.attempt > 1 else ""
        return f"{who}{again}" if self.seat == READER else f"round {self.round} · {who}{again}"


@dataclass(frozen=True)
class Ask:
    turns: tuple[Turn, ...]


@dataclass(frozen=True)
class Close:
    round: int
    seats: list[str]
    missing: dict[str, str]
    people: list[dict[str, Any]]


@dataclass(frozen=True)
class Wait:
    round: int
    people: tuple[str, ...]

    @property
    def reason(self) -> str:
        return f"round {self.round} waits for {', '.join(self.people) or 'a first person'}"


@dataclass(frozen=True)
class BelowQuorum:
    reason: str


@dataclass(frozen=True)
class Done:
    pass


Step = Ask | Close | Wait | BelowQuorum | Done


def next_step(brief: Brief | Reading, transcript: Transcript) -> Step:
    if isinstance(brief, Reading):
        return _reading_step(brief, transcript)
    panel, closed = brief.panel, len(transcript.closings)
    if closed == panel.rounds:
        return Done()
    round = closed + 1
    # Once experts have seen the feedback, a mediator who failed is not asked again.
    has_begun = any(reply.round == round for reply in transcript.replies)
    if closed and not has_begun and (turn := _turn(brief, transcript, closed, MEDIATOR)):
        return Ask((turn,))

    seats = transcript.closings[-1].seats if closed else [seat.label for seat in panel.seats]
    if turns := tuple(filter(None, (_turn(brief, transcript, round, seat) for seat in seats))):
        return Ask(turns)

    present = [seat for seat in seats if transcript.answer(round, seat)]
    missing = dict(transcript.closings[-1].missing if closed else {})
    missing |= {
        seat: f"round {round}: {_absence(transcript, round, seat)}"
        for seat in seats
        if seat not in present
    }
    if len(present) < panel.quorum:
        return BelowQuorum(
            f"below the quorum: {len(present)} of {len(panel.seats)} experts answered round "
            f"{round}, and {panel.quorum} must. {describe_missing(missing)}"
        )
    return _wait(brief, round) or Close(round, present, missing, _people(brief, round))


def _reading_step(reading: Reading, transcript: Transcript) -> Step:
    """A reader is a quorum of one: with no valid reply, nothing is known of its passages."""
    if transcript.answer(1, READER):
        return Done()
    if turn := _turn(reading, transcript, 1, READER):
        return Ask((turn,))
    return BelowQuorum(_absence(transcript, 1, READER))


def describe_missing(missing: dict[str, str]) -> str:
    seats_by_reason: dict[str, list[str]] = {}
    for seat, reason in missing.items():
        seats_by_reason.setdefault(reason, []).append(seat)
    return " ".join(
        f"Expert {', '.join(seats)} is missing from {reason}."
        for reason, seats in seats_by_reason.items()
    )


def _turn(brief: Brief | Reading, transcript: Transcript, round: int, seat: str) -> Turn | None:
    attempts = transcript.attempts(round, seat)
    recent = [reply.status for reply in attempts if reply.trial == transcript.trial]
    if transcript.answer(round, seat) or len(recent) >= MAX_ATTEMPTS or set(recent) & {*_FINAL}:
        return None
    cuts = min(sum(reply.status == "truncated" for reply in attempts), MAX_ATTEMPTS - 1)
    return Turn(round, seat, len(attempts) + 1, cuts, MAX_ATTEMPTS - len(recent))


def _absence(transcript: Transcript, round: int, seat: str) -> str:
    last = transcript.attempts(round, seat)[-1]
    problem = last.problem if last.status in _FINAL else f"no valid reply, as {last.problem}"
    advice = "; raise panel.max_tokens or, at the model's own limit, use less effort or evidence"
    return f"{problem}{advice if last.status == 'truncated' else ''}"


def _wait(brief: Brief, round: int) -> Wait | None:
    if brief.roster is None:
        return None
    answered = {row.expert for row in brief.quantity.people if row.values and row.round == round}
    awaited = tuple(person for person in brief.roster if person not in answered)
    return Wait(round, awaited) if awaited or not answered else None


def _people(brief: Brief, round: int) -> list[dict[str, Any]]:
    points = ("low", "estimate", "high")
    return [
        stated(person) | dict(zip(points, person.three_points(brief.quantity.support), strict=True))
        for person in standing_answers(brief.quantity.people, round)
    ]


def turns_ahead(brief: Brief | Reading, transcript: Transcript) -> list[Turn]:
    """The calls that remain if every reply from now on is valid."""
    step, panel = next_step(brief, transcript), brief.panel
    closed = len(transcript.closings)
    if isinstance(step, Done | BelowQuorum):
        return []
    turns = list(step.turns) if isinstance(step, Ask) else []
    if isinstance(brief, Reading):
        return turns
    seats = transcript.closings[-1].seats if closed else [seat.label for seat in panel.seats]
    later = []
    if turns and turns[0].seat == MEDIATOR:
        later += [(closed + 1, seat) for seat in seats]
    for round in range(closed + 1, panel.rounds):
        if _wait(brief, round):
            break
        later += [(round, MEDIATOR), *((round + 1, seat) for seat in seats)]
    return turns + [Turn(*turn, 1) for turn in later if not transcript.answer(*turn)]
