"""Sensitivity: does a panel come nearer the truth when it is told more?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from delphi_core.evaluation import verdicts
from delphi_core.evaluation.answers import ExperimentRun, Failure, find_run
from delphi_core.evaluation.calibration import baseline_scores
from delphi_core.evaluation.datasets import Benchmark, KnownCell
from delphi_core.evaluation.leave_one_out import TABLE_EVIDENCE, conditions_of, experiment_name
from delphi_core.evaluation.metrics import PANEL, MetricRow
from delphi_core.evaluation.scores import ErrorFall, MethodScore, Scorer, estimates_of
from delphi_core.evaluation.verdicts import ByBenchmark, Reason
from delphi_core.formatting import interval, number


@dataclass(frozen=True)
class Citations:
    """Shares of the `n` rationales that name evidence they were given; None if there was none."""

    benchmark: str
    condition: str
    n: int
    any_evidence: float | None
    descriptions: float | None

    def metrics(self, evaluation: str) -> Iterator[MetricRow]:
        row = partial(MetricRow, evaluation, self.benchmark, self.condition, PANEL, n=self.n)
        yield row("cites_evidence", self.any_evidence)
        yield row("cites_descriptions", self.descriptions)


@dataclass(frozen=True)
class Rationale:
    benchmark: str
    quantity: str
    expert: str
    condition: str
    actual: float
    estimate: float
    rationale: str


@dataclass(frozen=True)
class Sensitivity(ByBenchmark):
    results: tuple[MethodScore, ...]
    falls: tuple[ErrorFall, ...] = ()
    citations: tuple[Citations, ...] = ()
    rationales: tuple[Rationale, ...] = ()
    failures: tuple[Failure, ...] = ()

    def metrics(self) -> Iterator[MetricRow]:
        for part in self.results + self.falls + self.citations + self.verdicts:
            yield from part.metrics("sensitivity")


def score_sensitivity(
    benchmarks: Sequence[Benchmark], runs: Sequence[ExperimentRun] | None
) -> Sensitivity:
    """Score the runs of `sensitivity_studies`, or with None the baselines alone."""
    return Sensitivity.joined([_score(benchmark, runs) for benchmark in benchmarks])


def _score(benchmark: Benchmark, runs: Sequence[ExperimentRun] | None) -> Sensitivity:
    name, beside = benchmark.name, baseline_scores(benchmark)
    if runs is None:
        return Sensitivity(None, (verdicts.unjudged(name, benchmark.published),), beside)
    scorer = Scorer(name, benchmark.cells, benchmark.unit)
    under = {c: find_run(runs, name, experiment_name(c)) for c in conditions_of(benchmark)}
    estimates = {condition: estimates_of(run.answers) for condition, run in under.items()}
    falls = scorer.error_falls(estimates, "none")
    gains = _gains(benchmark.cells, estimates["none"], estimates["full"])
    reasons = _reasons(falls[-1], list(gains), len(benchmark.cells))
    verdict = verdicts.judged(name, benchmark.published, reasons, under["full"].study.panel)
    return Sensitivity(
        verdict=verdict.verdict,
        verdicts=(verdict,),
        results=(*(scorer.answers(PANEL, run.answers, c) for c, run in under.items()), *beside),
        falls=tuple(falls),
        citations=tuple(_citations(name, condition, run) for condition, run in under.items()),
        rationales=tuple(_side_by_side(name, gains, under)),
        failures=tuple(failure for run in under.values() for failure in run.failures(name)),
    )


def _gains(
    cells: Sequence[KnownCell], before: Mapping[str, float], after: Mapping[str, float]
) -> dict[KnownCell, float]:
    return {
        cell: abs(before[cell.id] - cell.value) - abs(after[cell.id] - cell.value)
        for cell in cells
        if cell.id in before and cell.id in after
    }


def _reasons(fall: ErrorFall, paired: Sequence[KnownCell], asked: int) -> list[Reason]:
    gaps = verdicts.unanswered(asked - len(paired), asked)
    if too_few := verdicts.too_few_subjects(paired):
        return too_few + gaps
    text = (
        f"From none to full the error falls by {number(fall.fall)} {fall.unit} (95% interval "
        f"{interval(fall.low, fall.high)}); a pass needs the interval above 0."
    )
    return [verdicts.check(fall.low is not None and fall.low > 0, text), *gaps]


def _citations(benchmark: str, condition: str, run: ExperimentRun) -> Citations:
    # Every quantity of a leave-one-out study has the same evidence ids.
    supplied = {evidence.id for evidence in run.study.quantities[0].evidence}
    cited = [set(j.cited) for answer in run.answers.values() for j in answer.judgements]

    def share(ids: set[str]) -> float | None:
        return sum(bool(ids & named) for named in cited) / len(cited) if ids and cited else None

    descriptions = supplied - {TABLE_EVIDENCE}
    return Citations(benchmark, condition, len(cited), share(supplied), share(descriptions))


def _side_by_side(
    benchmark: str, gains: Mapping[KnownCell, float], under: Mapping[str, ExperimentRun]
) -> list[Rationale]:
    """One expert's first-round reasoning in each condition, before any feedback.

    The cell is the one nearest the median fall in error, so that the example does not flatter.
    """
    ranked = sorted(gains, key=gains.__getitem__)
    answers = {condition: run.answers for condition, run in under.items()}
    for place in sorted(range(len(ranked)), key=lambda place: abs(place - len(ranked) // 2)):
        cell = ranked[place]
        for seat in under["full"].study.panel.seats:
            found = [
                Rationale(
                    benchmark, cell.id, j.expert, condition, cell.value, j.estimate, j.rationale
                )
                for condition, answered in answers.items()
                if cell.id in answered
                for j in answered[cell.id].judgements
                if (j.expert, j.round) == (seat.label, 1)
            ]
            if len(found) == len(under):
                return found
    return []
