"""Sets what an adaptive panel would have cost and scored beside what the full panel did."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from delphi_core.engine.forecast import total
from delphi_core.evaluation.answers import PanelAnswer
from delphi_core.evaluation.metrics import MetricRow
from delphi_core.evaluation.replay import Replay, Sitting
from delphi_core.evaluation.scores import MethodScore, Scorer, error_scale
from delphi_core.evaluation.worth import unit_free
from delphi_core.formatting import PROBABILITY
from delphi_core.stats.scoring import are_outcomes, covers
from delphi_core.study.values import Quantity

ADAPTIVE = "adaptive"


@dataclass(frozen=True)
class Tally:
    """Calls and cost are totals, with re-asks. The cost is in USD, and None if any is unknown."""

    calls: int
    cost_usd: float | None
    # How many true values lie from p05 to p95. None if any is the outcome of an event.
    covered: int | None
    # As in `MethodScore`. None across different units.
    mae: float | None
    # The mean error on the logit or log scale. None if an estimate is at the end of its scale.
    scaled_error: float | None


@dataclass(frozen=True)
class Saving:
    """Both panels on the same `n` questions."""

    benchmark: str
    n: int
    stopped_early: int
    full: Tally
    adaptive: Tally
    # The adaptive panel's scores, as `results` has the full one's.
    score: MethodScore

    def metrics(self, evaluation: str) -> Iterator[MetricRow]:
        yield from self.score.metrics(evaluation)
        values = {"stopped_early": self.stopped_early, **vars(self.adaptive)}
        values |= {f"full_{name}": value for name, value in vars(self.full).items()}
        # The score has it, with its interval.
        del values["mae"]
        key = evaluation, self.benchmark, self.score.condition, ADAPTIVE
        for name, value in values.items():
            yield MetricRow(*key, name, None if value is None else float(value), n=self.n)


def savings(
    scorer: Scorer,
    replays: Mapping[str, Replay],
    quantities: Mapping[str, Quantity],
    condition: str,
) -> Iterator[Saving]:
    """One, or none if no known value was replayed."""
    cells = tuple(cell for cell in scorer.cells if cell.id in replays)
    if not cells:
        return
    known = [replace(quantities[cell.id], known=cell.value) for cell in cells]
    results = {cell.id: replays[cell.id].adaptive.result for cell in cells}
    answers = {id: PanelAnswer(one.estimate, one.p05, one.p95) for id, one in results.items()}
    yield Saving(
        scorer.benchmark,
        len(cells),
        sum(result.early_stop is not None for result in results.values()),
        tally(known, [replays[cell.id].full for cell in cells]),
        tally(known, [replays[cell.id].adaptive for cell in cells]),
        replace(scorer, cells=cells).answers(ADAPTIVE, answers, condition),
    )


def tally(known: Sequence[Quantity], sittings: Sequence[Sitting]) -> Tally:
    replies = [reply for sitting in sittings for reply in sitting.replies]
    results = [sitting.result for sitting in sittings]
    errors = (abs(r.estimate - _truth(q)) for q, r in zip(known, results, strict=True))
    covered = sum(covers(r.p05, r.p95, _truth(q)) for q, r in zip(known, results, strict=True))
    chances = [_truth(quantity) for quantity in known if quantity.unit == PROBABILITY]
    unit, *other_units = {quantity.unit for quantity in known}
    return Tally(
        len(replies),
        total(reply.cost_usd for reply in replies),
        None if chances and are_outcomes(chances) else covered,
        None if other_units else fmean(errors) * error_scale(unit),
        _scaled_error(known, [result.estimate for result in results]),
    )


def _scaled_error(known: Sequence[Quantity], estimates: Sequence[float]) -> float | None:
    errors = [
        abs(unit_free(quantity, estimate) - truth)
        for quantity, estimate in zip(known, estimates, strict=True)
        if math.isfinite(truth := unit_free(quantity, _truth(quantity)))
    ]
    return fmean(errors) if errors and all(map(math.isfinite, errors)) else None


def _truth(quantity: Quantity) -> float:
    assert quantity.known is not None
    return quantity.known
