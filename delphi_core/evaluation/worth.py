"""What a panel is worth: how many independent experts it equals, and what each stage adds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import Literal

from delphi_core.estimates.pooling import Pool, fixed_weights
from delphi_core.evaluation.answers import ExpertAnswer, PanelAnswer, unweighted_by_truth
from delphi_core.evaluation.metrics import PANEL, MetricRow
from delphi_core.evaluation.scores import Scorer
from delphi_core.evaluation.verdicts import MIN_SUBJECTS
from delphi_core.formatting import PROBABILITY, correlation, count, number
from delphi_core.stats.bootstrap import observed
from delphi_core.stats.distribution import Belief
from delphi_core.stats.scoring import effective_experts, interval_score, pearson
from delphi_core.stats.support import to_scale
from delphi_core.study.values import Panel, Quantity, Study

StageName = Literal["one_expert", "round_1", "protocol"]
_STAGES: tuple[StageName, ...] = ("one_expert", "round_1", "protocol")
# Any two points lie on a line.
_MIN_SHARED = 3


@dataclass(frozen=True)
class StageScore:
    """Means over the questions, on the logit or log scale. `one_expert` is an average one."""

    stage: StageName
    scaled_error: float | None
    scaled_interval_score: float | None


@dataclass(frozen=True)
class PanelWorth:
    benchmark: str
    condition: str
    # The experts whose first-round errors could be compared, and the mean correlation of those.
    experts: int
    correlation: float | None
    effective_experts: float | None
    # The questions behind every stage's error, and behind its interval score.
    n: int
    n_intervals: int
    stages: tuple[StageScore, ...]
    findings: tuple[str, ...]

    def metrics(self, evaluation: str) -> Iterator[MetricRow]:
        row = partial(MetricRow, evaluation, self.benchmark, self.condition)
        yield row(PANEL, "effective_experts", self.effective_experts)
        yield row(PANEL, "error_correlation", self.correlation)
        for one in self.stages:
            method = PANEL if one.stage == "protocol" else one.stage
            yield row(method, "scaled_error", one.scaled_error, n=self.n)
            yield row(
                method, "scaled_interval_score", one.scaled_interval_score, n=self.n_intervals
            )


def unit_free(quantity: Quantity, value: float) -> float:
    """The logit of a probability, and otherwise the logarithm. Differences then have no unit."""
    is_odds = quantity.unit == PROBABILITY and quantity.support.scale != "log"
    return to_scale(value, "logit" if is_odds else "log")


def panel_worth(
    scorer: Scorer,
    study: Study,
    answers: Mapping[str, PanelAnswer],
    condition: str,
) -> PanelWorth:
    """Outcomes of events are left out."""
    errors: list[list[float]] = []
    penalties: list[list[float]] = []
    by_expert: dict[str, dict[str, float]] = {}
    cells = [c for c in scorer.cells if c.id in answers and c.id not in scorer.events]
    cells = [cell for cell in cells if answers[cell.id].judgements]
    for cell in cells:
        quantity, final = study.by_id[cell.id], answers[cell.id]
        alone = [judgement for judgement in final.judgements if judgement.round == 1]
        off = partial(_offset, quantity, cell.value)
        is_plain = scorer.unit is not None and quantity.support.scale == "linear"
        for one in alone:
            error = one.estimate - cell.value if is_plain else off(one.estimate)
            if math.isfinite(error):
                by_expert.setdefault(one.expert, {})[cell.id] = error
        lone_errors = [abs(off(one.estimate)) for one in alone]
        is_finite = all(map(math.isfinite, lone_errors))
        if not (is_finite and (pooled := _pooled(alone, study.panel, quantity))):
            continue
        errors.append([fmean(lone_errors), abs(off(pooled.estimate)), abs(off(final.estimate))])
        scores = [interval_score(off(one.low), off(one.high), 0) for one in alone]
        ends = [(pool.p05, pool.p95) for pool in (pooled, final)]
        penalties.append([fmean(scores), *(interval_score(off(a), off(b), 0) for a, b in ends)])
    # An infinite score takes its question out of all stages, so that they stay comparable.
    errors, penalties = ([s for s in rows if math.isfinite(sum(s))] for rows in (errors, penalties))
    experts, rho = _mean_correlation(by_expert)
    effective = None if rho is None else effective_experts(experts, rho)
    findings = list(_left_out(len(cells), len(errors), len(penalties)))
    if effective is not None:
        findings.append(
            f"Effective experts: {number(effective)} of {experts}, as their first-round errors "
            f"have a mean correlation of {correlation(rho)}."
        )
        findings += _advice(study.panel, experts, effective, len(cells))
    stages = map(StageScore, _STAGES, _means(errors), _means(penalties))
    return PanelWorth(
        scorer.benchmark,
        condition,
        experts,
        rho,
        effective,
        len(errors),
        len(penalties),
        tuple(stages),
        tuple(findings),
    )


def _offset(quantity: Quantity, truth: float, value: float) -> float:
    return unit_free(quantity, value) - unit_free(quantity, truth)


def _pooled(said: Sequence[ExpertAnswer], panel: Panel, quantity: Quantity) -> PanelAnswer | None:
    """By the panel's own rule and weights, so that neither can pass for deliberation."""
    beliefs = {j.expert: Belief((j.low, j.estimate, j.high), quantity.support) for j in said}
    models = {seat.label: seat.weight for seat in panel.seats if seat.label in beliefs}
    weights = fixed_weights(models, [x for x in beliefs if x not in models], panel.human_share)
    if not any(weights.values()):
        return None
    pool = Pool(unweighted_by_truth(panel).pool, beliefs, weights, quantity.support)
    p05, _, p95 = pool.percentiles.values()
    return PanelAnswer(pool.estimate, p05, p95)


def _means(rows: Sequence[Sequence[float]]) -> list[float | None]:
    return [fmean(row[place] for row in rows) if rows else None for place in range(len(_STAGES))]


def _mean_correlation(errors: Mapping[str, Mapping[str, float]]) -> tuple[int, float | None]:
    """Over the pairs of experts, each on the questions that both answered."""
    found = {}
    for a, b in combinations(errors, 2):
        shared = [id for id in errors[a] if id in errors[b]]
        if len(shared) >= _MIN_SHARED:
            statistic = pearson(*([errors[one][id] for id in shared] for one in (a, b)))
            if (value := observed(statistic, len(shared))) is not None:
                found[a, b] = value
    experts = {expert for pair in found for expert in pair}
    return len(experts), fmean(found.values()) if found else None


def _left_out(answered: int, errors: int, intervals: int) -> Iterator[str]:
    cause = "has no logit or logarithm, as with 0"
    if errors < answered:
        yield (
            f"The logit or log scores leave out {answered - errors} of "
            f"{count(answered, 'question')}, where the true value or an estimate {cause}."
        )
    if intervals < errors:
        yield (
            f"The interval score on that scale leaves out {errors - intervals} of the {errors} "
            f"with an error, where the end of an interval {cause}."
        )


def _advice(panel: Panel, experts: int, effective: float, questions: int) -> Iterator[str]:
    if questions < MIN_SUBJECTS:
        yield f"That is a rough figure from {count(questions, 'question')}. Add more known values."
    if effective - 1 < (experts - 1) / 4:
        remedies = ["mix models from different makers in panel.model and test again"]
        if panel.could_be_adaptive and not panel.adaptive:
            remedies.append("set panel.adaptive to true and stop paying for answers that agree")
        yield (
            "The experts make much the same errors, so their agreement is no sign of accuracy. "
            f"You can {', or '.join(remedies)}."
        )
