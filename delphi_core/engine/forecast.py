"""The calls, tokens and money that are still to be spent, counting what is stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge, Standing
from delphi_core.formatting import count
from delphi_core.protocol.brief import Brief, Reading
from delphi_core.protocol.prompts import (
    build_request,
    mediator_blocks,
    opening_blocks,
    system_prompt,
)
from delphi_core.protocol.steps import MAX_ATTEMPTS, Turn, turns_ahead
from delphi_core.protocol.transcript import MEDIATOR, Transcript
from delphi_core.providers.contract import Usage
from delphi_core.providers.model import Model
from delphi_core.providers.prices import call_cost, context_window, cost_ceiling
from delphi_core.providers.tokens import fewest_tokens, likely_tokens, most_tokens
from delphi_core.study.values import Persona, Quantity

# Assumed lengths of a reply, until there is one.
_SHORT_REPLY_TOKENS = 30
_USUAL_REPLY_TOKENS = 400
# Assumed for the passages that a reader has yet to choose: about two pages.
_USUAL_PASSAGE_TOKENS = 1500


@dataclass(frozen=True)
class QuantityForecast:
    quantity: str
    experiment: str
    calls: int


@dataclass(frozen=True)
class Forecast:
    """Costs are in USD, and None if a price is unknown.

    Tokens and `cost_likely` assume replies of 400 tokens. The range runs from short replies with
    every repeat read from the cache, to replies that fill their cap. `worst_case` adds every
    re-ask, for the dearest quantity: a budget must cover it for that quantity to start.
    """

    calls: int
    input_tokens: int
    output_tokens: int
    cost_low: float | None
    cost_likely: float | None
    cost_high: float | None
    worst_case: float | None
    quantities: tuple[QuantityForecast, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Call:
    """A call to come. `carried` replies, yet to be written, will be part of its prompt."""

    turn: Turn
    model: Model
    fewest: int
    likely: int
    most: int
    carried: int


def _calls(
    brief: Brief | Reading, transcript: Transcript, earlier: int = 0, earlier_tokens: int = 0
) -> list[_Call]:
    if isinstance(brief, Reading):
        return [_reader_call(brief, transcript, turn) for turn in turns_ahead(brief, transcript)]
    opening, summary = opening_blocks(brief, ""), mediator_blocks(brief, [])

    @cache
    def sizes(persona: Persona | None) -> tuple[int, int, int]:
        texts = [system_prompt(persona), *(b.text for b in (opening if persona else summary))]
        unseen = earlier_tokens if persona else 0
        return fewest_tokens(texts), likely_tokens(texts) + unseen, most_tokens(texts) + 4 * unseen

    calls = []
    for turn in turns_ahead(brief, transcript):
        if turn.seat == MEDIATOR:
            calls.append(_Call(turn, brief.panel.mediator, *sizes(None), len(brief.panel.seats)))
        else:
            seat, carried = brief.panel.seat(turn.seat), earlier + 2 * (turn.round > 1)
            calls.append(_Call(turn, seat.model, *sizes(seat.persona), carried))
    return calls


def _reader_call(reading: Reading, transcript: Transcript, turn: Turn) -> _Call:
    request = build_request(reading, transcript, turn, reading.id)
    texts = request.texts
    return _Call(
        turn, request.model, fewest_tokens(texts), likely_tokens(texts), most_tokens(texts), 0
    )


def total(costs: Iterable[float | None]) -> float | None:
    """A sum that is unknown if any part is."""
    listed = list(costs)
    return None if None in listed else sum(cost or 0.0 for cost in listed)


def _worst_case(calls: Iterable[_Call], base_cap: int) -> float | None:
    """Every call is cut off and asked again, with its cap doubled, as often as is allowed."""
    largest_cap = base_cap * 2 ** (MAX_ATTEMPTS - 1)
    return total(
        cost_ceiling(
            call.model,
            call.most + call.carried * base_cap,
            min(call.turn.max_tokens * 2**attempt, largest_cap),
        )
        for call in calls
        for attempt in range(call.turn.attempts_left)
    )


def _calls_of_job(brief: Brief | Reading, transcript: Transcript) -> list[_Call]:
    if isinstance(brief, Reading):
        return _calls(brief, transcript)
    seen = [text for earlier in brief.history for text in _own_texts(brief, earlier.quantity)]
    return _calls(brief, transcript, len(brief.history), likely_tokens(seen))


def worst_case(brief: Brief | Reading, transcript: Transcript) -> float | None:
    return _worst_case(_calls_of_job(brief, transcript), brief.panel.max_tokens)


def overflow(brief: Brief | Reading, transcript: Transcript) -> str | None:
    """Say so if a prompt will not fit its model's context."""
    return _overflow(_calls_of_job(brief, transcript))


def _overflow(calls: Iterable[_Call]) -> str | None:
    for call in calls:
        needed = call.likely + (call.carried + 1) * _SHORT_REPLY_TOKENS
        if (window := context_window(call.model)) and needed > window:
            return (
                f"its prompt of about {needed:,} tokens exceeds the context of {call.model}, "
                f"{window:,} tokens"
            )
    return None


def _own_texts(brief: Brief, quantity: Quantity) -> list[str]:
    return [quantity.question, *(item.text for item in brief.evidence(quantity, shared=False))]


def pending(judge: Judge) -> Iterator[tuple[Standing, Transcript]]:
    """The quantities that may need calls. One that waits for others' calls is assumed to."""
    for standing in judge.in_order():
        if standing.stage == "open" and standing.choice:
            yield standing, judge.transcript(standing.choice)
        elif not standing.is_answered and judge.root_cause(standing).needs_calls:
            yield standing, Transcript()


def count_calls(judges: Iterable[Judge]) -> int:
    return sum(
        len(judge.readings()) + sum(len(turns_ahead(s.brief, known)) for s, known in pending(judge))
        for judge in judges
    )


def _planned_calls(judge: Judge) -> Iterator[tuple[Standing | None, list[_Call]]]:
    """The calls of each batch for the reader, and then of each pending quantity.

    Refuses a prompt that will not fit. Passages that do not fit fail their own quantity alone.
    """
    study = judge.study
    place = study.path or study.name
    for reading in judge.readings():
        if problem := _overflow(calls := _calls(reading, Transcript())):
            raise BadInput(
                f"{place}, panel.reader: {problem}. Shorten the context or the question."
            )
        yield None, calls
    # Under sequential memory, a blocked quantity's brief does not yet hold the history before it.
    history, tokens = {}, 0
    if study.panel.memory == "sequential":
        for position, asked in enumerate(s for s in judge.in_order() if not s.quantity.given):
            history[asked.quantity.id] = position, tokens
            tokens += likely_tokens(_own_texts(asked.brief, asked.quantity))
    for standing, transcript in pending(judge):
        earlier, unseen = history.get(standing.quantity.id, (0, 0))
        selection = standing.selection
        if selection and selection.unread and not selection.chosen:
            unseen += _USUAL_PASSAGE_TOKENS
        calls = _calls(standing.brief, transcript, earlier, unseen)
        if not selection and (problem := _overflow(calls)):
            raise BadInput(
                f"{place}, quantity {standing.quantity.id}: {problem}. Shorten the evidence, list "
                "it under library:, or state a larger context under models:."
            )
        yield standing, calls


def require_room(judges: Iterable[Judge]) -> None:
    for judge in judges:
        for _ in _planned_calls(judge):
            pass


def forecast(judges: Iterable[Judge]) -> Forecast:
    quantities, worst_cases, warnings = [], [], []
    low, likely, high = [], [], []
    for judge in judges:
        cap = judge.study.panel.max_tokens
        if readings := judge.readings():
            warnings.append(
                f"The reader is sent {count(len(readings), 'batch', 'batches')} of passages first. "
                "The panel's calls are counted as if that changed what each quantity is shown, so "
                "there may be fewer."
            )
        usual = min(_USUAL_REPLY_TOKENS, cap)
        for standing, calls in _planned_calls(judge):
            if standing:
                name = standing.quantity.id
                if standing.stage == "open" and (problem := _overflow(calls)):
                    warnings.append(f"{name} will fail: with its chosen passages, {problem}.")
                    continue
                quantities.append(QuantityForecast(name, judge.study.experiment, len(calls)))
            worst_cases.append(_worst_case(calls, cap))
            for call in calls:
                short = min(_SHORT_REPLY_TOKENS, cap)
                low.append((call.model, Usage(call.fewest, short, cache_read_tokens=call.fewest)))
                likely.append((call.model, Usage(call.likely + call.carried * usual, usual)))
                high.append((call.model, call.most + call.carried * cap, call.turn.max_tokens))
    return Forecast(
        calls=len(likely),
        input_tokens=sum(usage.input_tokens for _, usage in likely),
        output_tokens=sum(usage.output_tokens for _, usage in likely),
        cost_low=total(call_cost(*call) for call in low),
        cost_likely=total(call_cost(*call) for call in likely),
        cost_high=total(cost_ceiling(*call) for call in high),
        worst_case=None if None in worst_cases else max(filter(None, worst_cases), default=0.0),
        quantities=tuple(quantity for quantity in quantities if quantity.calls),
        warnings=tuple(warnings),
    )
