"""What a run came to, in the words that the UI shows for it."""

from collections.abc import Iterable, Sequence

from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from delphi_core.engine.outcomes import QuantityResult, RunResult
from delphi_core.formatting import count

_LEFT_ALONE = "Checks will leave {} alone until {} inputs change or someone runs `delphi run`."


class RunTally:
    """The quantities of a run, by what became of them."""

    def __init__(self, results: Sequence[RunResult]) -> None:
        every = [each for result in results for each in result.quantities]
        self.changed = [each for each in every if each.changed]
        self.waiting = [each for each in every if each.status == "waiting"]
        self.lasting = [each for each in every if each.failure == "lasting"]
        self.passing = [each for each in every if each.failure == "passing"]
        self.unfinished = [each for each in every if each.failure == "unfinished"]
        self.earlier = [each for each in every if each.failure == "earlier"]
        self.removed = [name for result in results for name in result.removed]
        self._stopped = results[0].stopped

    @property
    def failed(self) -> list[QuantityResult]:
        """What is news comes first."""
        return [*self.lasting, *self.passing, *self.unfinished, *self.earlier]

    @property
    def _counts(self) -> dict[str, int]:
        return {
            "failed": len(self.lasting) + len(self.passing),
            "unfinished": len(self.unfinished),
            "changed": len(self.changed),
            "removed": len(self.removed),
            "waiting": len(self.waiting),
            "failed earlier": len(self.earlier),
        }

    @property
    def title(self) -> str:
        """For the run's name: "2 changed, 1 waiting for people"."""
        words = {"waiting": "waiting for people"}
        parts = [f"{n:,} {words.get(kind, kind)}" for kind, n in self._counts.items() if n]
        return ", ".join(parts) or "nothing changed"

    @property
    def tags(self) -> list[str]:
        return [kind.replace(" ", "-") for kind, n in self._counts.items() if n]

    def final_state(
        self, summary: str, faults: Sequence[str] = (), notes: Iterable[str] = ()
    ) -> State[None]:
        """`faults` fail the run as a failed quantity does, and `notes` do not."""
        message = " ".join([summary, *faults, *self._setbacks(), *notes])
        if faults or self.failed:
            return Failed(message=message)
        if self.waiting and not (self.changed or self.removed):
            return Completed(name="Waiting", message=message)
        return Completed(message=message)

    def _setbacks(self) -> list[str]:
        sentences = []
        if self._stopped and self.unfinished:
            sentences.append(f"The run stopped early: {self._stopped.rstrip('.')}.")
        if self.lasting:
            sentences += [_example(self.lasting, "failed"), _left_alone(self.lasting)]
        if self.passing:
            sentences += [_example(self.passing, "got no answer"), "The next run tries again."]
        if self.waiting:
            sentences.append(_example(self.waiting, "waiting for people"))
        if self.earlier:
            sentences += [_example(self.earlier, "failed earlier"), _left_alone(self.earlier)]
        return sentences


def shown_status(quantity: QuantityResult) -> str:
    words = {"unfinished": "unfinished", "earlier": "failed earlier"}
    return words.get(quantity.failure or "", quantity.status)


def _example(quantities: Sequence[QuantityResult], what: str) -> str:
    first, how_many = quantities[0], count(len(quantities), "quantity", "quantities")
    return f"{how_many} {what}. {first.quantity}: {first.reason.rstrip('.')}."


def _left_alone(quantities: Sequence[QuantityResult]) -> str:
    return _LEFT_ALONE.format(*(("it", "its") if len(quantities) == 1 else ("them", "their")))
