"""Flattens any evaluation into rows of one shape, for a warehouse table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from delphi_core.evaluation.alignment import Alignment
from delphi_core.evaluation.calibration import Calibration
from delphi_core.evaluation.personas import PersonaAblation
from delphi_core.evaluation.scores import PANEL, ErrorFall, Score
from delphi_core.evaluation.sensitivity import Sensitivity
from delphi_core.evaluation.verdicts import Verdict

Evaluation = Calibration | Sensitivity | Alignment | PersonaAblation


@dataclass(frozen=True)
class MetricRow:
    """The first five fields are a key within one evaluation. An undefined value is None."""

    evaluation: str
    dataset: str
    condition: str
    method: str
    metric: str
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int | None = None


def metric_rows(result: Evaluation) -> list[MetricRow]:
    match result:
        case Calibration():
            scores = (*result.results, *result.rounds, *result.experts)
            return [
                *_scores("calibration", scores),
                *_falls("calibration", result.deliberation),
                *_verdicts("calibration", result.verdicts),
            ]
        case Sensitivity():
            return [
                *_scores("sensitivity", result.results),
                *_falls("sensitivity", result.falls),
                *_citations(result),
                *_verdicts("sensitivity", result.verdicts),
            ]
        case Alignment():
            return [*_panels("alignment", result), *_verdicts("alignment", result.verdicts)]
        case PersonaAblation():
            row = partial(MetricRow, "personas", result.benchmark, "", "superforecaster")
            return [*_panels("personas", result), row("shift", result.shift, n=result.mad[0].n)]


def _scores(evaluation: str, scores: Iterable[Score]) -> Iterator[MetricRow]:
    for s in scores:
        row = partial(MetricRow, evaluation, s.benchmark, s.condition, s.method, n=s.n)
        yield row("pearson", s.pearson, s.pearson_low, s.pearson_high)
        yield row("spearman", s.spearman, s.spearman_low, s.spearman_high)
        yield row("mae", s.mae, s.mae_low, s.mae_high)
        yield row("failed", float(s.failed))
        if s.coverage is not None:
            yield row("coverage", s.coverage, s.coverage_low, s.coverage_high)
            yield row("coverage_p", s.coverage_p)
            yield row("interval_score", s.interval_score)


def _falls(evaluation: str, falls: Iterable[ErrorFall]) -> Iterator[MetricRow]:
    for fall in falls:
        key = (evaluation, fall.benchmark, f"{fall.before} to {fall.after}", PANEL, "error_fall")
        yield MetricRow(*key, fall.fall, fall.low, fall.high, fall.n)


def _citations(result: Sensitivity) -> Iterator[MetricRow]:
    for cited in result.citations:
        row = partial(MetricRow, "sensitivity", cited.benchmark, cited.condition, PANEL, n=cited.n)
        yield row("cites_evidence", cited.any_evidence)
        yield row("cites_descriptions", cited.descriptions)


def _panels(evaluation: str, result: Alignment | PersonaAblation) -> Iterator[MetricRow]:
    row = partial(MetricRow, evaluation, result.benchmark)
    for pair in result.mad:
        yield row("", f"{pair.a} vs {pair.b}", "mad", pair.points, n=pair.n)
        yield row("", f"{pair.a} vs {pair.b}", "spearman", pair.spearman, n=pair.n)
    for e in result.estimates:
        yield row(e.quantity, e.panel, "estimate", e.estimate, e.ci_low, e.ci_high, e.n_experts)


def _verdicts(evaluation: str, verdicts: Iterable[Verdict]) -> Iterator[MetricRow]:
    for verdict in verdicts:
        if verdict.verdict is not None:
            row = partial(MetricRow, evaluation, verdict.benchmark, "", PANEL)
            yield row("passed", {"pass": 1.0, "fail": 0.0}.get(verdict.verdict))
            yield row("possibly_memorised", float(bool(verdict.possibly_memorised)))
