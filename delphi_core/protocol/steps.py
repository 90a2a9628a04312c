"""What happens next in an elicitation, given what is stored of it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from delphi_core.protocol.adaptive import early_stop, first_group
from delphi_core.protocol.brief import Brief, Reading
from delphi_core.protocol.judgements import model_judgement, standing_answers, stated
from delphi_core.protocol.transcript import MEDIATOR, READER, EarlyStop, Transcript, is_finished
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
    early_stop: EarlyStop | None = None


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
    if is_finished(transcript.closings, panel.rounds):
        return Done()
    round = closed + 1
    # Once experts have seen the feedback, a mediator who failed is not asked again.
    has_begun = any(reply.round == round for reply in transcript.replies)
    if closed and not has_begun and (turn := _turn(brief, transcript, closed, MEDIATOR)):
        return Ask((turn,))

    seats = _seats_needed(brief, transcript)
    if turns := _turns(brief, transcript, round, seats):
        return Ask(tuple(turns))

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
    stop = _stop(brief, transcript, seats)
    return _wait(brief, round) or Close(round, present, missing, _people(brief, round), stop)


def _seated(brief: Brief, transcript: Transcript) -> list[str]:
    """Those who may be asked in the open round."""
    closings = transcript.closings
    return closings[-1].seats if closings else [seat.label for seat in brief.panel.seats]


def _seats_needed(brief: Brief, transcript: Transcript) -> list[str]:
    """All who are seated, unless an adaptive panel's first group may yet settle the question."""
    seated = _seated(brief, transcript)
    if transcript.closings or not _may_stop(brief, transcript, 1):
        return seated
    unanswered = [seat for seat in seated if not transcript.answer(1, seat)]
    out = [seat for seat in unanswered if not _turn(brief, transcript, 1, seat)]
    group = {*first_group(brief.panel, out), *out}
    needed = [seat for seat in seated if seat in group]
    # Once one of the rest is asked all are, so that a kill between their replies changes nothing.
    if any(reply.seat not in group for reply in transcript.replies):
        return seated
    is_open = _turns(brief, transcript, 1, needed)
    return needed if is_open or _stop(brief, transcript, needed) else seated


def _may_stop(brief: Brief, transcript: Transcript, round: int) -> bool:
    """No panel stops short of a round that a model or a person has already answered."""
    rows = brief.quantity.people
    return (
        brief.panel.adaptive
        and standing_answers(rows, round) == standing_answers(rows, math.inf)
        and not transcript.goes_beyond(round)
    )


def _stop(brief: Brief, transcript: Transcript, asked: list[str]) -> EarlyStop | None:
    """The stop that the open round allows, if it would save a call."""
    round, quantity = len(transcript.closings) + 1, brief.quantity
    not_needed = [seat for seat in _seated(brief, transcript) if seat not in asked]
    if not (_may_stop(brief, transcript, round) and (not_needed or round < brief.panel.rounds)):
        return None
    answers = filter(None, (transcript.answer(round, seat) for seat in asked))
    judgements = [*map(model_judgement, answers), *standing_answers(quantity.people, round)]
    return early_stop(judgements, quantity.support, round, not_needed)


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


def _turns(brief: Brief, transcript: Transcript, round: int, seats: list[str]) -> list[Turn]:
    return [*filter(None, (_turn(brief, transcript, round, seat) for seat in seats))]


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


def late_wait(brief: Brief, closed: int) -> Wait | None:
    """Whom an elicitation that ended after `closed` rounds waits for, as they have an empty row."""
    rows = brief.quantity.people
    last = dict(sorted((row.expert, row.round) for row in rows if row.values))
    owed = {
        (row.round if row.expert in last else 1, row.expert)
        for row in rows
        if row.expert not in last or last[row.expert] < row.round <= closed
    }
    if not owed:
        return None
    first = min(owed)[0]
    return Wait(first, tuple(person for round, person in sorted(owed) if round == first))


def will_wait(brief: Brief, transcript: Transcript) -> bool:
    """Whether a person has yet to answer a round that is still to close."""
    step = next_step(brief, transcript)
    rounds = range(len(transcript.closings) + 1, brief.panel.rounds + 1)
    is_ending = isinstance(step, Close) and step.early_stop
    return not is_ending and any(_wait(brief, round) for round in rounds)


def _people(brief: Brief, round: int) -> list[dict[str, Any]]:
    points = ("low", "estimate", "high")
    return [
        stated(person)
        | dict(zip(points, person.three_points(brief.quantity.support), strict=True))
        | {"carried_forward": person.carried_forward}
        for person in standing_answers(brief.quantity.people, round)
    ]


def turns_ahead(brief: Brief | Reading, transcript: Transcript) -> list[Turn]:
    """The calls that remain if every reply from now on is valid, and no panel stops early."""
    step, panel = next_step(brief, transcript), brief.panel
    closed = len(transcript.closings)
    if isinstance(step, Done | BelowQuorum) or (isinstance(step, Close) and step.early_stop):
        return []
    turns = list(step.turns) if isinstance(step, Ask) else []
    if isinstance(brief, Reading):
        return turns
    seats, later = _seated(brief, transcript), []
    if turns and turns[0].seat == MEDIATOR:
        later += [(closed + 1, seat) for seat in seats]
    elif turns:
        turns = _turns(brief, transcript, closed + 1, seats)
    for round in range(closed + 1, panel.rounds):
        if _wait(brief, round):
            break
        later += [(round, MEDIATOR), *((round + 1, seat) for seat in seats)]
    return turns + [Turn(*turn, 1) for turn in later if not transcript.answer(*turn)]


def fewest_turns_ahead(brief: Brief | Reading, transcript: Transcript) -> list[Turn]:
    """Those of `turns_ahead` that remain if an adaptive panel stops as early as it can."""
    turns = turns_ahead(brief, transcript)
    if isinstance(brief, Reading) or not (turns and brief.panel.adaptive):
        return turns
    first = len(transcript.closings) + 1 + isinstance(next_step(brief, transcript), Close)
    rounds = range(first, brief.panel.rounds)
    last = next((r for r in rounds if _may_stop(brief, transcript, r)), brief.panel.rounds)
    seats = _seats_needed(brief, transcript)
    return [
        turn for turn in turns if turn.round < last or (turn.round == last and turn.seat in seats)
    ]


def turns_spared(brief: Brief, transcript: Transcript) -> list[Turn]:
    """The calls that an early stop did without."""
    unstopped = tuple(closing for closing in transcript.closings if not closing.early_stop)
    if unstopped == transcript.closings:
        return []
    full = replace(brief, panel=replace(brief.panel, adaptive=False))
    return turns_ahead(full, replace(transcript, closings=unstopped))
