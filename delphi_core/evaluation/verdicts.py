"""Turns the checks of a necessary condition into pass, fail or too_little_data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, Literal, Self

from delphi_core.evaluation.datasets import KnownCell
from delphi_core.evaluation.metrics import PANEL, EvaluationResult, MetricRow
from delphi_core.formatting import count
from delphi_core.study.values import Panel

Grade = Literal["pass", "fail", "too_little_data"]
MIN_SUBJECTS = 8
SIGNIFICANCE = 0.05
_WORST_FIRST: tuple[Grade, ...] = ("fail", "too_little_data", "pass")


@dataclass(frozen=True)
class Reason:
    status: Grade
    text: str


@dataclass(frozen=True)
class BenchmarkVerdict:
    """With no panel to judge, only the data set's name and date (ISO) are filled in."""

    benchmark: str
    published: str | None
    verdict: Grade | None = None
    possibly_memorised: bool | None = None
    reasons: tuple[Reason, ...] = ()
    # What `possibly_memorised` rests on, and the same in words.
    memorisation_basis: Literal["recall", "dates"] | None = None
    memorisation: str | None = None

    def metrics(self, evaluation: str) -> Iterator[MetricRow]:
        if self.verdict is not None:
            row = partial(MetricRow, evaluation, self.benchmark, "", PANEL)
            yield row("passed", {"pass": 1.0, "fail": 0.0}.get(self.verdict))
            yield row("possibly_memorised", float(bool(self.possibly_memorised)))


@dataclass(frozen=True)
class ByBenchmark(EvaluationResult):
    """An evaluation on one or more benchmarks. Its verdict is the worst of theirs."""

    verdict: Grade | None
    verdicts: tuple[BenchmarkVerdict, ...]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Every tuple of the parts, put end to end."""
        names = [name for name, value in vars(parts[0]).items() if isinstance(value, tuple)]
        whole: dict[str, Any] = {name: sum((getattr(p, name) for p in parts), ()) for name in names}
        return cls(worst(part.verdict for part in parts), **whole)


def check(holds: bool, text: str) -> Reason:
    return Reason("pass" if holds else "fail", text)


def worst(statuses: Iterable[Grade | None]) -> Grade | None:
    found = set(statuses)
    return next((status for status in _WORST_FIRST if status in found), None)


def possibly_memorised(published: date | None, cutoffs: Iterable[date | None]) -> bool:
    """False only if every model's training is known to have ended before the publication."""
    return published is None or any(cutoff is None or cutoff >= published for cutoff in cutoffs)


def unjudged(benchmark: str, published: date | None) -> BenchmarkVerdict:
    return BenchmarkVerdict(benchmark, published.isoformat() if published else None)


def judged(
    benchmark: str, published: date | None, reasons: Sequence[Reason], panel: Panel
) -> BenchmarkVerdict:
    is_possible = possibly_memorised(published, (model.cutoff for model in panel.models))
    ended = "is not known to have ended" if is_possible else "ended"
    return BenchmarkVerdict(
        benchmark,
        published.isoformat() if published else None,
        worst(reason.status for reason in reasons),
        is_possible,
        tuple(reasons),
        "dates",
        f"The model's training {ended} before these data were public.",
    )


def too_few_subjects(answered: Iterable[KnownCell]) -> list[Reason]:
    subjects = len({cell.subject for cell in answered})
    text = f"There are answers for {count(subjects, 'subject')}; a verdict needs {MIN_SUBJECTS}."
    return [Reason("too_little_data", text)] if subjects < MIN_SUBJECTS else []


def unanswered(failed: int, asked: int) -> list[Reason]:
    """A gap rules out a pass, since a panel could otherwise gain by failing the hard questions."""
    text = f"The panel gave no result for {failed} of {count(asked, 'question')}; a pass needs all."
    return [Reason("too_little_data", text)] if failed else []
