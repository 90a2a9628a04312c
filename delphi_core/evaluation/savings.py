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
from delphi_core.stats.scoring import covers
from delphi_core.stats.support import to_scale
from delphi_core.study.values import Quantity

ADAPTIVE = "adaptive"


@dataclass(frozen=True)
class Tally:
    """Calls and cost are totals, with re-asks. The cost is in USD, and None if any is unknown."""

    calls: int
    cost_usd: float | None
    # How many true values lie from p05 to p95.
    covered: int
    # As in `MethodScore`. None across different units.
    mae: float | None
    # See `scaled_error`.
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
    unit, *other_units = {quantity.unit for quantity in known}
    return Tally(
        len(replies),
        total(reply.cost_usd for reply in replies),
        sum(covers(r.p05, r.p95, _truth(q)) for q, r in zip(known, results, strict=True)),
        None if other_units else fmean(errors) * error_scale(unit),
        scaled_error(known, [result.estimate for result in results]),
    )


def scaled_error(known: Sequence[Quantity], estimates: Sequence[float]) -> float | None:
    """The mean of |g(estimate) − g(value)|, g being the logit or the logarithm, which has no unit.

    None with a quantity on a linear scale, or a number at the end of its scale, such as 0.
    An estimate of 20 for a value of 10 has an error of ln 2.
    """
    if any(quantity.support.scale == "linear" for quantity in known):
        return None
    error = fmean(
        abs(to_scale(estimate, q.support.scale) - to_scale(_truth(q), q.support.scale))
        for q, estimate in zip(known, estimates, strict=True)
    )
    return error if math.isfinite(error) else None


def _truth(quantity: Quantity) -> float:
    assert quantity.known is not None
    return quantity.known
