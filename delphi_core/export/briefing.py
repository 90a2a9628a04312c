"""What a person who is awaited on a quantity is told of it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from delphi_core.estimates.judge import Judge
from delphi_core.formatting import amount, count, interval
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.feedback import Feedback, anonymous_views, round_feedback, spread
from delphi_core.protocol.judgements import standing_answers
from delphi_core.protocol.prompts import feedback_text
from delphi_core.protocol.steps import Wait
from delphi_core.protocol.transcript import Transcript

# Characters of evidence in one cell. Each awaited person's row repeats them.
_EVIDENCE_ROOM = 4000


@dataclass(frozen=True)
class OpenRound:
    brief: Brief
    wait: Wait
    transcript: Transcript
    # The people who have a row for the quantity.
    seated: frozenset[str]

    def cells(self, person: str, levels: Mapping[str, float]) -> dict[str, str | int | None]:
        quantity = self.brief.quantity
        percentiles = ", ".join(f"{name} = {100 * level:g}%" for name, level in levels.items())
        # "The next twelve months" must be the same ones for a person who joins weeks later.
        day = self.brief.told_date
        dated = f" Take today's date to be {day}, as the rest of the panel did." if day else ""
        return {
            "quantity": quantity.id,
            "expert": person,
            "round": self.wait.round,
            "unit": quantity.unit,
            "question": quantity.question,
            "how_to_answer": "Give the values that the truth falls below with these chances: "
            f"{percentiles}. Each is {quantity.support.describe()}. Give your rationale too."
            + dated,
            "your_last_answer": self._last_answer(person),
        }

    def _last_answer(self, person: str) -> str | None:
        for said in standing_answers(self.brief.quantity.people, self.wait.round - 1):
            if said.expert == person:
                pairs = zip(said.levels, said.values, strict=True)
                stated = ", ".join(f"{value:.15g} at {100 * at:g}%" for at, value in pairs)
                return f"You gave {stated}.\n{said.rationale}".strip()
        return None

    def background(self) -> Iterator[str]:
        brief = self.brief
        if brief.context:
            yield brief.context
        if baseline := brief.baseline:
            yield (
                f"Judge this against a settled result. {baseline.question} The estimate is "
                f"{amount(baseline.estimate, baseline.unit)} "
                f"({interval(baseline.p05, baseline.p95)})."
            )
        earlier = standing_answers(brief.quantity.prior, math.inf)
        if prior := anonymous_views(brief, earlier, "prior"):
            figures = feedback_text(Feedback(0, spread(prior), None))
            yield f"An earlier panel of people answered this question. {figures}"

    def short_evidence(self) -> Iterator[str]:
        room = _EVIDENCE_ROOM
        for item in self.brief.quantity.evidence:
            if len(item.text) <= room:
                room -= len(item.text)
                yield f"[{item.source}]\n{item.text.strip()}"
            else:
                length = count(len(item.text), "character")
                advice = "read it in the study's files"
                yield f"[{item.source}] Too long to show here ({length}): {advice}."

    def feedback(self) -> Iterator[str]:
        """Earlier rounds alone: the models' answers to the open one would anchor the people."""
        for round in range(self.wait.round - 1, 0, -1):
            text = feedback_text(round_feedback(self.brief, self.transcript, round))
            yield f"Round {round}. {text}"


def open_rounds(judge: Judge, panels: Iterable[str | None]) -> list[OpenRound]:
    """Those of these panels that wait for people, in the study's order."""
    rounds, names = [], set(panels)
    # Feedback must not name a person who sits only on another quantity, either.
    everyone = {row.expert: row for each in judge.study.quantities for row in each.people}
    seats = tuple(replace(row, levels=(), values=()) for row in everyone.values())
    for standing in judge.in_order():
        sitting, quantity = standing.sitting or standing.choice, standing.quantity
        if standing.wait and sitting and quantity.panel in names:
            brief = replace(
                standing.brief, quantity=replace(quantity, people=quantity.people + seats)
            )
            seated = frozenset(row.expert for row in quantity.people)
            rounds.append(OpenRound(brief, standing.wait, judge.transcript(sitting), seated))
    return rounds
