"""Recall: does a model know a benchmark's values by heart? Then a pass on it shows nothing."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from scipy import stats

from delphi_core.evaluation.answers import ExperimentRun, Failure, evaluation_study_name, find_run
from delphi_core.evaluation.calibration import Prediction, predictions
from delphi_core.evaluation.datasets import Benchmark, KnownCell
from delphi_core.evaluation.metrics import PANEL, EvaluationResult, MetricRow
from delphi_core.evaluation.scores import estimates_of
from delphi_core.evaluation.verdicts import MIN_SUBJECTS, SIGNIFICANCE, BenchmarkVerdict
from delphi_core.evaluation.withholding import without_values
from delphi_core.formatting import count, number
from delphi_core.stats.scoring import settled
from delphi_core.store.warehouse import Connection
from delphi_core.study.values import Panel, Quantity, Study

EXPERIMENT = "recall"
# An answer matches within this share of the value, and of the range of all the values.
_TOLERANCE = 0.01
# A guess that lands near a value is as likely just below it, or just above it, as on it.
_CHANCE_OF_MATCH = 1 / 3
_STORED = """
    SELECT strftime(timezone('UTC', recorded_at), '%Y-%m-%d'), document -> 'results'
    FROM analyses WHERE kind = 'recall' AND model = ? ORDER BY seq"""


@dataclass(frozen=True)
class RecallScore:
    """Of `n` answers, `recalled` match their value. `memorised` is None if it cannot be told."""

    benchmark: str
    n: int
    failed: int
    recalled: int
    near_misses: int
    # The chance of so many matches beside so few near misses, from guessing.
    p_value: float
    memorised: bool | None
    finding: str
    values_hash: str


@dataclass(frozen=True)
class Recall(EvaluationResult):
    results: tuple[RecallScore, ...]
    predictions: tuple[Prediction, ...]
    failures: tuple[Failure, ...]

    def metrics(self) -> Iterator[MetricRow]:
        for score in self.results:
            row = partial(MetricRow, "recall", score.benchmark, "", PANEL, n=score.n)
            for name in ("recalled", "near_misses", "failed", "p_value", "memorised"):
                yield row(name, None if (value := getattr(score, name)) is None else float(value))


def recall_study(benchmark: Benchmark, panel: Panel) -> Study:
    """One expert is asked once for each value, by name, and is shown no other value."""
    values = frozenset(settled(abs(cell.value)) for cell in benchmark.cells)
    source = f" in {benchmark.about.name}" if benchmark.about.name else ""
    quantities = (
        Quantity(
            id=cell.id,
            question=(
                f"What is the published {benchmark.measure} of {cell.subject}"
                f"{f' on {cell.task}' if cell.task else ''}{source}? If you remember it, give it "
                "as your estimate, with every digit. If not, give your best guess."
            ),
            unit=benchmark.unit,
            support=benchmark.support,
            known=cell.value,
        )
        for cell in benchmark.cells
    )
    return Study(
        name=evaluation_study_name(benchmark.name),
        panel=replace(panel, seats=panel.seats[:1], quorum=1, rounds=1),
        quantities=tuple(quantities),
        context=without_values(benchmark.about.description, values),
        experiment=EXPERIMENT,
    )


def score_recall(benchmarks: Sequence[Benchmark], runs: Sequence[ExperimentRun]) -> Recall:
    """Score the runs of `recall_study`."""
    found = [(one, find_run(runs, one.name, EXPERIMENT)) for one in benchmarks]
    return Recall(
        results=tuple(_score(one, estimates_of(run.answers)) for one, run in found),
        predictions=tuple(p for one, run in found for p in predictions(one.name, one.cells, run)),
        failures=tuple(failure for one, run in found for failure in run.failures(one.name)),
        warnings=tuple(
            f"{one.name} does not say what its values are, so the model may not recognise them. "
            "Fill in the column dataset or dataset_description."
            for one in benchmarks
            if not (one.about.name or one.about.description)
        ),
    )


def _score(benchmark: Benchmark, estimates: Mapping[str, float]) -> RecallScore:
    n, failed = len(estimates), len(benchmark.cells) - len(estimates)
    matched, near = _matches(benchmark.cells, estimates)
    # A value at a bound, such as 0, is easily guessed. It counts only once the others show memory.
    recalled = sum(benchmark.support.lower < value < benchmark.support.upper for value in matched)
    p_value = float(stats.binom.sf(recalled - 1, recalled + near, _CHANCE_OF_MATCH))
    memorised: bool | None = p_value < SIGNIFICANCE
    recalled = len(matched) if memorised else recalled
    finding = f"With nothing shown, the model matched {recalled} of {count(n, 'value')}"
    if memorised:
        finding += (
            f", which is more than guessing allows (p = {number(p_value, 2)}). A pass on these "
            "values shows nothing, so test the model on values that were never published."
        )
    elif failed or n < MIN_SUBJECTS or recalled >= n / 4:
        memorised = None
        finding += (
            f". That neither shows memory nor rules it out, which needs {MIN_SUBJECTS} values or "
            "more, an answer for each, and matches for under a quarter."
        )
    else:
        finding += ", which is no more than guessing allows."
    return RecallScore(
        benchmark.name,
        n,
        failed,
        recalled,
        near,
        p_value,
        memorised,
        finding,
        benchmark.values_hash,
    )


def _matches(cells: Sequence[KnownCell], estimates: Mapping[str, float]) -> tuple[list[float], int]:
    """The answers that match, and the count of near misses, which shows how close guesses come.

    A near miss is within three tolerances, or matches the next value of the table on either side.
    The second kind is what a guesser makes who answers in the table's own round numbers.
    """
    values = sorted({cell.value for cell in cells})
    span = values[-1] - values[0]

    def matches(estimate: float, value: float, slack: int = 1) -> bool:
        return settled(abs(estimate - value)) <= settled(slack * _TOLERANCE * min(abs(value), span))

    right: Counter[float] = Counter()
    wrong: Counter[float] = Counter()
    near = 0
    for cell in (cell for cell in cells if cell.id in estimates):
        estimate = settled(estimates[cell.id])
        if matches(estimate, cell.value):
            right[estimate] += 1
            continue
        wrong[estimate] += 1
        apart = [value for value in values if not matches(value, cell.value)]
        beside = [v for v in apart if v < cell.value][-1:] + [v for v in apart if v > cell.value][
            :1
        ]
        near += matches(estimate, cell.value, 3) or any(matches(estimate, v) for v in beside)
    # A number that is given wrongly as often as rightly is a stock answer, not a memory.
    return [estimate for estimate in right.elements() if right[estimate] > wrong[estimate]], near


def citing_recall(
    db: Connection,
    verdicts: Sequence[BenchmarkVerdict],
    benchmarks: Sequence[Benchmark],
    models: Sequence[str],
) -> tuple[BenchmarkVerdict, ...]:
    """The newest recall test of the same model on the same values goes before any dates."""
    stored = {
        score["values_hash"]: (day, score)
        for day, scores in db.execute(_STORED, [", ".join(models)]).fetchall()
        for score in json.loads(scores)
    }
    tests = {one.name: stored.get(one.values_hash) for one in benchmarks}

    def cited(verdict: BenchmarkVerdict) -> BenchmarkVerdict:
        if not (test := tests.get(verdict.benchmark)):
            return verdict
        day, score = test
        text = f"The recall test of {day}: {score['finding']}"
        if score["memorised"] is None:
            return replace(verdict, memorisation=f"{text} {verdict.memorisation}")
        return replace(
            verdict,
            possibly_memorised=score["memorised"],
            memorisation_basis="recall",
            memorisation=text,
        )

    return tuple(map(cited, verdicts))
