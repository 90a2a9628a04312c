"""The track record: past estimates against what then happened."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from statistics import fmean

from delphi_core.evaluation.metrics import PANEL, EvaluationResult, MetricRow
from delphi_core.evaluation.outcome_table import ScoredRow, UnscoredRow
from delphi_core.evaluation.verdicts import MIN_SUBJECTS, SIGNIFICANCE
from delphi_core.formatting import PROBABILITY, count, number, percent
from delphi_core.grouping import grouped
from delphi_core.stats import scoring

KIND = "outcomes"
# Narrow at the low end, where most risks lie.
_BAND_EDGES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)


@dataclass(frozen=True)
class ReliabilityBand:
    """The `n` events with a probability from `low` to `high`: its mean, and the share that came."""

    low: float
    high: float
    n: int
    forecast: float
    observed: float
    observed_low: float
    observed_high: float


@dataclass(frozen=True, kw_only=True)
class TrackRecord(EvaluationResult):
    """The `n` scored rows are `events` and `amounts`. The figures of an absent kind are None."""

    study: str
    table: str
    n: int
    events: int = 0
    brier: float | None = None
    base_rate_brier: float | None = None
    skill: float | None = None
    # The sum of the probabilities, and the 90% range of the count if the events are independent.
    expected: float | None = None
    expected_low: int | None = None
    expected_high: int | None = None
    observed: int | None = None
    reliability: tuple[ReliabilityBand, ...] = ()
    amounts: int = 0
    covered: int | None = None
    coverage: float | None = None
    coverage_low: float | None = None
    coverage_high: float | None = None
    findings: tuple[str, ...] = ()
    rows: tuple[ScoredRow, ...]
    unscored: tuple[UnscoredRow, ...]

    def metrics(self) -> Iterator[MetricRow]:
        row = partial(MetricRow, KIND, self.study, self.table, PANEL)
        if self.events:
            for name in ("brier", "base_rate_brier", "skill", "expected", "observed"):
                value = getattr(self, name)
                yield row(name, None if value is None else float(value), n=self.events)
        if self.amounts:
            yield row(
                "coverage", self.coverage, self.coverage_low, self.coverage_high, self.amounts
            )


def track_record(
    study: str, table: str, rows: Sequence[ScoredRow], unscored: Sequence[UnscoredRow], today: date
) -> TrackRecord:
    record = TrackRecord(
        study=study,
        table=table,
        n=len(rows),
        rows=tuple(rows),
        unscored=tuple(unscored),
        warnings=tuple(_warnings(rows, unscored, today)),
    )
    if events := [row for row in rows if row.is_event]:
        record = _with_events(record, events)
    if amounts := [row for row in rows if not row.is_event]:
        record = _with_amounts(record, amounts)
    return record


def _with_events(record: TrackRecord, events: Sequence[ScoredRow]) -> TrackRecord:
    forecasts, happened = [row.estimate for row in events], [row.value for row in events]
    brier, base_rate = scoring.brier(forecasts, happened)
    skill = scoring.skill(brier, base_rate)
    expected, observed = math.fsum(forecasts), round(sum(happened))
    low, high = scoring.count_range(forecasts)
    counts = (
        f"Of {count(len(events), 'event')}, {observed:,} happened and {number(expected)} were "
        f"expected. Chance alone would give {low:,} to {high:,}, if they are independent."
    )
    if not low <= observed <= high:
        counts += f" The probabilities look too {'low' if observed > high else 'high'}."
    score = f"The Brier score is {number(brier)}, where 0 is perfect. " + (
        "All events turned out the same way, so skill cannot be measured."
        if skill is None
        else f"Giving every event the base rate scores {number(base_rate)}, so the skill is "
        f"{number(skill)}, where 1 is perfect and 0 is none."
    )
    return replace(
        record,
        events=len(events),
        brier=brier,
        base_rate_brier=base_rate,
        skill=skill,
        expected=expected,
        expected_low=low,
        expected_high=high,
        observed=observed,
        reliability=tuple(_reliability(events)),
        findings=(*record.findings, counts, score + _caveat(len(events))),
    )


def _reliability(events: Sequence[ScoredRow]) -> Iterator[ReliabilityBand]:
    inner = _BAND_EDGES[1:-1]
    bands = grouped((bisect_right(inner, scoring.settled(row.estimate)), row) for row in events)
    for place, own in sorted(bands.items()):
        happened = round(sum(row.value for row in own))
        yield ReliabilityBand(
            _BAND_EDGES[place],
            _BAND_EDGES[place + 1],
            len(own),
            fmean(row.estimate for row in own),
            happened / len(own),
            *scoring.share_interval(happened, len(own)),
        )


def _with_amounts(record: TrackRecord, amounts: Sequence[ScoredRow]) -> TrackRecord:
    size, covered = len(amounts), sum(bool(row.covered) for row in amounts)
    p_value, low, high = scoring.coverage_test(covered, size)
    text = (
        f"The 90% uncertainty interval held {covered:,} of {count(size, 'amount')}, or "
        f"{percent(covered / size)} (95% interval {percent(low, 2)} to {percent(high, 2)})."
    )
    if p_value < SIGNIFICANCE:
        is_narrow = covered / size < scoring.NOMINAL_COVERAGE
        text += f" The intervals look too {'narrow' if is_narrow else 'wide'}."
    return replace(
        record,
        amounts=size,
        covered=covered,
        coverage=covered / size,
        coverage_low=low,
        coverage_high=high,
        findings=(*record.findings, text + _caveat(size)),
    )


def _caveat(size: int) -> str:
    return " So few rows say little." if size < MIN_SUBJECTS else ""


def _warnings(
    rows: Sequence[ScoredRow], unscored: Sequence[UnscoredRow], today: date
) -> Iterator[str]:
    if not rows:
        yield "No row could be scored, so nothing is stored."
    elif unscored:
        yield f"{len(unscored):,} of {len(rows) + len(unscored):,} rows could not be scored."
    if early := sum(row.as_of > today for row in rows):
        yield (
            f"as_of is in the future in {count(early, 'row')}, so today's estimate is scored. "
            "It may have been made with hindsight. Give the day on which the period began."
        )
    if shares := sum(r.unit == PROBABILITY and r.value in (0, 1) and not r.is_event for r in rows):
        yield (
            f"A 0 or 1 is scored as a measured share in {count(shares, 'row')}, since other "
            "probabilities have values in between. For an event, write yes or no."
        )
