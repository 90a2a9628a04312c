"""Scores one method's predictions of known values. Errors in probabilities are in points."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import fmean

from delphi_core.evaluation.answers import PanelAnswer
from delphi_core.evaluation.datasets import KnownCell
from delphi_core.evaluation.metrics import PANEL, MetricRow
from delphi_core.formatting import PROBABILITY
from delphi_core.stats import scoring
from delphi_core.stats.bootstrap import Statistic, bootstrap_interval, observed

POINTS = "points"


@dataclass(frozen=True)
class MethodScore:
    """`_low` and `_high` bound a 95% interval. What is undefined, or does not apply, is None."""

    benchmark: str
    condition: str
    method: str
    n: int
    # The unit of `mae` and `interval_score`; None across different units.
    unit: str | None
    failed: int = 0
    pearson: float | None = None
    pearson_low: float | None = None
    pearson_high: float | None = None
    spearman: float | None = None
    spearman_low: float | None = None
    spearman_high: float | None = None
    mae: float | None = None
    mae_low: float | None = None
    mae_high: float | None = None
    coverage: float | None = None
    coverage_low: float | None = None
    coverage_high: float | None = None
    coverage_p: float | None = None
    interval_score: float | None = None
    # The share of values inside `ci_low` to `ci_high`, which is no error bar.
    disagreement_coverage: float | None = None
    # How many of the `n` values are outcomes of events. These get a Brier score, and no coverage.
    events: int = 0
    brier: float | None = None
    brier_skill: float | None = None

    def metrics(self, evaluation: str) -> Iterator[MetricRow]:
        row = partial(MetricRow, evaluation, self.benchmark, self.condition, self.method, n=self.n)
        yield row("pearson", self.pearson, self.pearson_low, self.pearson_high)
        yield row("spearman", self.spearman, self.spearman_low, self.spearman_high)
        yield row("mae", self.mae, self.mae_low, self.mae_high)
        yield row("failed", float(self.failed))
        if self.coverage is not None:
            row = partial(row, n=self.n - self.events)
            yield row("coverage", self.coverage, self.coverage_low, self.coverage_high)
            yield row("coverage_p", self.coverage_p)
            yield row("interval_score", self.interval_score)
        if self.events:
            yield row("brier", self.brier, n=self.events)
            yield row("brier_skill", self.brier_skill, n=self.events)


@dataclass(frozen=True)
class ErrorFall:
    """How much smaller the absolute error is `after` than `before`, on the cells that have both."""

    benchmark: str
    before: str
    after: str
    n: int
    unit: str
    fall: float | None
    low: float | None
    high: float | None

    def metrics(self, evaluation: str) -> Iterator[MetricRow]:
        key = (evaluation, self.benchmark, f"{self.before} to {self.after}", PANEL, "error_fall")
        yield MetricRow(*key, self.fall, self.low, self.high, self.n)


def error_unit(unit: str) -> str:
    return POINTS if unit == PROBABILITY else unit


def error_scale(unit: str) -> float:
    return 100.0 if unit == PROBABILITY else 1.0


def estimates_of(answers: Mapping[str, PanelAnswer]) -> dict[str, float]:
    return {id: answer.estimate for id, answer in answers.items()}


@dataclass(frozen=True)
class Scorer:
    """Scores predictions of these cells. With no common `unit`, there is no MAE or correlation."""

    benchmark: str
    cells: tuple[KnownCell, ...]
    unit: str | None
    # Where units differ, the ids of the cells that are probabilities.
    probabilities: frozenset[str] = frozenset()

    @cached_property
    def events(self) -> dict[str, KnownCell]:
        """By id, the cells that say whether an event happened."""
        own = [c for c in self.cells if self.unit == PROBABILITY or c.id in self.probabilities]
        return {c.id: c for c in own} if scoring.are_outcomes(c.value for c in own) else {}

    def points(
        self, method: str, estimates: Mapping[str, float], condition: str = ""
    ) -> MethodScore:
        cells = [cell for cell in self.cells if cell.id in estimates]
        if self.unit is None:
            return MethodScore(self.benchmark, condition, method, len(cells), None)
        predicted = [estimates[cell.id] for cell in cells]
        actual = [cell.value for cell in cells]
        errors = self._errors(cells, estimates, self.unit)
        return MethodScore(
            self.benchmark,
            condition,
            method,
            len(cells),
            error_unit(self.unit),
            0,
            *_with_interval(scoring.pearson(predicted, actual), cells),
            *_with_interval(scoring.spearman(predicted, actual), cells),
            *_with_interval(scoring.mean_of(errors), cells),
        )

    def answers(
        self, method: str, answers: Mapping[str, PanelAnswer], condition: str = ""
    ) -> MethodScore:
        """Score estimates and their 90% intervals, counting the cells that have no answer."""
        score = self.points(method, estimates_of(answers), condition)
        score = replace(score, failed=len(self.cells) - score.n)
        if events := [cell for cell in self.events.values() if cell.id in answers]:
            forecasts = [answers[cell.id].estimate for cell in events]
            brier, base_rate = scoring.brier(forecasts, [cell.value for cell in events])
            skill = scoring.skill(brier, base_rate)
            score = replace(score, events=len(events), brier=brier, brier_skill=skill)
        measured = [
            (answers[cell.id], cell.value)
            for cell in self.cells
            if cell.id in answers and cell.id not in self.events
        ]
        if not measured:
            return score
        stated = [(answer.p05, answer.p95, value) for answer, value in measured]
        within_disagreement = [
            scoring.covers(answer.ci_low, answer.ci_high, value)
            for answer, value in measured
            if answer.ci_low is not None and answer.ci_high is not None
        ]
        covered = sum(scoring.covers(*interval) for interval in stated)
        p_value, low, high = scoring.coverage_test(covered, len(stated))
        penalty = fmean(scoring.interval_score(*interval) for interval in stated)
        return replace(
            score,
            coverage=covered / len(stated),
            coverage_low=low,
            coverage_high=high,
            coverage_p=p_value,
            interval_score=None if self.unit is None else penalty * error_scale(self.unit),
            disagreement_coverage=fmean(within_disagreement) if within_disagreement else None,
        )

    def brier_gain(self, estimates: Mapping[str, float]) -> tuple[float | None, ...]:
        """How far the Brier score is below the base rate's, with its 95% interval."""
        events = [cell for cell in self.events.values() if cell.id in estimates]
        rate = fmean(cell.value for cell in events)
        gains = [(rate - c.value) ** 2 - (estimates[c.id] - c.value) ** 2 for c in events]
        return _with_interval(scoring.mean_of(gains), events)

    def error_falls(
        self, estimates: Mapping[str, Mapping[str, float]], before: str
    ) -> list[ErrorFall]:
        """The paired fall in error from the set of estimates named `before` to each other set."""
        if self.unit is None:
            return []
        falls = []
        for after in (name for name in estimates if name != before):
            cells = [
                c for c in self.cells if c.id in estimates[before] and c.id in estimates[after]
            ]
            old, new = (self._errors(cells, estimates[name], self.unit) for name in (before, after))
            gains = [scoring.settled(a) - scoring.settled(b) for a, b in zip(old, new, strict=True)]
            fall = _with_interval(scoring.mean_of(gains), cells)
            unit = error_unit(self.unit)
            falls.append(ErrorFall(self.benchmark, before, after, len(cells), unit, *fall))
        return falls

    @staticmethod
    def _errors(
        cells: Sequence[KnownCell], estimates: Mapping[str, float], unit: str
    ) -> list[float]:
        return [abs(estimates[cell.id] - cell.value) * error_scale(unit) for cell in cells]


def _with_interval(
    statistic: Statistic, cells: Sequence[KnownCell]
) -> tuple[float | None, float | None, float | None]:
    # One subject's cells are not independent, so they are drawn together.
    low, high = bootstrap_interval(statistic, [cell.subject for cell in cells]) or (None, None)
    return observed(statistic, len(cells)), low, high
