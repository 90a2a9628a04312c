"""The calls that a run is still to make."""

from collections.abc import Iterable, Iterator

from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.standing import Standing
from delphi_core.protocol.call_sizes import PlannedCall, calls_ahead, overflow, own_texts
from delphi_core.protocol.steps import turns_ahead
from delphi_core.protocol.transcript import Transcript
from delphi_core.providers.tokens import likely_tokens

# Assumed for the passages that a reader has yet to choose: about two pages.
_USUAL_PASSAGE_TOKENS = 1500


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


def planned_calls(judge: Judge) -> Iterator[tuple[Standing | None, list[PlannedCall]]]:
    """The calls of each batch for the reader, and then of each pending quantity.

    Refuses a prompt that will not fit. Passages that do not fit fail their own quantity alone.
    """
    study = judge.study
    place = study.path or study.name
    for reading in judge.readings():
        if problem := overflow(calls := calls_ahead(reading, Transcript())):
            advice = "Shorten the context or the question."
            raise BadInput(f"{place}, panel.reader: {problem}. {advice}")
        yield None, calls
    # Under sequential memory, a blocked quantity's brief does not yet hold the history before it.
    history: dict[str, tuple[int, int]] = {}
    for quantity in judge.quantities:
        if previous := judge.dependencies.previous.get(quantity.id):
            (earlier, unseen), before = history.get(previous, (0, 0)), judge.standings[previous]
            unseen += likely_tokens(own_texts(before.brief, before.quantity))
            history[quantity.id] = earlier + 1, unseen
    for standing, transcript in pending(judge):
        earlier, unseen = history.get(standing.quantity.id, (0, 0))
        selection = standing.selection
        if selection and selection.unread and not selection.chosen:
            unseen += _USUAL_PASSAGE_TOKENS
        calls = calls_ahead(standing.brief, transcript, earlier, unseen)
        if not selection and (problem := overflow(calls)):
            raise BadInput(
                f"{place}, quantity {standing.quantity.id}: {problem}. Shorten the evidence, list "
                "it under library:, or state a larger context under models:."
            )
        yield standing, calls


def require_room(judges: Iterable[Judge]) -> None:
    for judge in judges:
        for _ in planned_calls(judge):
            pass
