"""Pools each quantity's answers, fits distributions to the pool, and says what to doubt."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.estimates.cautions import summarised
from delphi_core.estimates.pool_result import ExpertScore, PooledQuantity, PoolResult
from delphi_core.estimates.pooling import Pool, cooke_item
from delphi_core.estimates.slips import outliers, reaches_below_zero
from delphi_core.formatting import count
from delphi_core.stats import cooke, diagnostics
from delphi_core.stats.cooke_items import caveats
from delphi_core.stats.distribution import THREE_LEVELS, Belief
from delphi_core.stats.fitting import fit_families
from delphi_core.stats.summary import differ_threefold
from delphi_core.study.people import MEDIAN
from delphi_core.study.values import PersonJudgement, PoolName, Quantity


@dataclass(frozen=True)
class Answers:
    """One quantity's beliefs by expert: those to pool, and those of the rounds before."""

    quantity: Quantity
    round: int
    beliefs: dict[str, Belief]
    earlier: list[dict[str, Belief]]
    absent: list[str]


def answers_by_quantity(
    quantities: Mapping[str, Quantity], judgements: Sequence[PersonJudgement], wanted: int | None
) -> list[Answers]:
    rounds: dict[str, dict[int, dict[str, Belief]]] = {name: {} for name in quantities}
    seated: dict[str, list[PersonJudgement]] = defaultdict(list)
    for judgement in judgements:
        seated[judgement.quantity].append(judgement)
        if judgement.values:
            support = quantities[judgement.quantity].support
            beliefs = rounds[judgement.quantity].setdefault(judgement.round, {})
            beliefs[judgement.expert] = Belief(judgement.values, support, judgement.levels)
    panel = []
    for name, by_round in rounds.items():
        number = max(by_round, default=1) if wanted is None else wanted
        beliefs = by_round.get(number, {})
        earlier = [by_round[before] for before in sorted(by_round) if before < number]
        absent = {each.expert for each in seated[name] if each.round <= number} - beliefs.keys()
        panel.append(Answers(quantities[name], number, beliefs, earlier, sorted(absent)))
    return panel


def _unpooled(
    answers: Answers, levels: Sequence[float] | None = None, known: float | None = None
) -> PooledQuantity:
    """Under Cooke's pool, only those count who gave all its `levels`."""
    quantity = answers.quantity
    experts = sum(levels in (None, belief.levels) for belief in answers.beliefs.values())
    return PooledQuantity(quantity.id, quantity.unit, answers.round, experts, realization=known)


def _pooled(answers: Answers, pool: Pool, fit_experts: bool) -> PooledQuantity:
    pooled = _unpooled(answers, pool.levels, pool.known)
    try:
        estimate, percentiles = pool.estimate, pool.percentiles
    except ValueError as error:
        return replace(pooled, reason=str(error))
    rounds = [
        {expert: belief for expert, belief in beliefs.items() if MEDIAN in belief.levels}
        for beliefs in (*answers.earlier, answers.beliefs)
    ]
    (ci_low, ci_high), (p05, p50, p95) = pool.disagreement, map(percentiles.get, THREE_LEVELS)
    total = math.fsum(pool.weights.values())
    return replace(
        pooled,
        estimate=estimate,
        ci_low=ci_low,
        ci_high=ci_high,
        p05=p05,
        p50=p50,
        p95=p95,
        percentiles=percentiles,
        weights={expert: weight / total for expert, weight in pool.weights.items()},
        fits=tuple(pool.fits),
        expert_fits={
            expert: tuple(fit_families(belief.levels, belief.values, belief.support))
            for expert, belief in rounds[-1].items()
            if fit_experts
        },
        convergence=diagnostics.convergence(
            [{expert: b.quantile(MEDIAN) for expert, b in beliefs.items()} for beliefs in rounds]
        ),
        collapsed=diagnostics.collapsed(list(rounds[-1].values())),
    )


def pool_fixed(
    answers: Answers, method: PoolName, fixed: Mapping[str, float], fit_experts: bool
) -> PooledQuantity:
    if not answers.beliefs:
        return replace(_unpooled(answers), reason=f"no expert answered in round {answers.round}")
    weights = {expert: fixed[expert] for expert in answers.beliefs}
    return _pooled(
        answers, Pool(method, answers.beliefs, weights, answers.quantity.support), fit_experts
    )


def pool_by_performance(
    path: Path,
    panel: Sequence[Answers],
    known: Mapping[str, float],
    weighting: cooke.Weighting,
    optimise: bool,
    fit_experts: bool,
) -> PoolResult:
    beliefs = [belief for answers in panel for belief in answers.beliefs.values()]
    levels = tuple(sorted({level for belief in beliefs for level in belief.levels}))
    if MEDIAN not in levels or len(levels) < 2:
        raise BadInput(f"{path}: the classical model needs a median and a range around it.")
    items = [
        cooke_item(a.quantity.id, a.beliefs, a.quantity.support, known.get(a.quantity.id), levels)
        for a in panel
    ]
    seeds = [item for item in items if item.realization is not None]
    try:
        scored = cooke.score_panel(seeds, levels, weighting, optimise)
    except ValueError as error:
        raise BadInput(f"{path}: {error}.") from None
    pooled = []
    for answers, item in zip(panel, items, strict=True):
        try:
            weights = scored.weights(item)
        except ValueError as error:
            pooled.append(replace(_unpooled(answers, levels, item.realization), reason=str(error)))
            continue
        support = answers.quantity.support
        pool = Pool("cooke", answers.beliefs, weights, support, item.realization, levels)
        pooled.append(_pooled(answers, pool, fit_experts))
    experts = tuple(
        ExpertScore(score.calibration, score.information, score.seeds_answered, expert)
        for expert, score in scored.experts.items()
    )
    validation = (
        None if weighting == "equal" else cooke.leave_one_out(seeds, levels, weighting, optimise)
    )
    warnings = (*scored.doubts(items), *caveats(items))
    return PoolResult(
        "cooke", tuple(pooled), warnings, experts, scored.decision_maker, scored.cutoff, validation
    )


def _far_from_median(pooled: PooledQuantity) -> bool:
    estimate, median = pooled.estimate, pooled.p50
    return estimate is not None and median is not None and differ_threefold(estimate, median)


def pool_warnings(pooled: Sequence[PooledQuantity], panel: Sequence[Answers]) -> list[str]:
    def where(holds: Callable[[PooledQuantity], object]) -> list[str]:
        return [each.quantity for each in pooled if holds(each)]

    stated = {answers.quantity.id: _three_points(answers) for answers in panel}
    kinds = {
        (
            "pooled without someone who did not answer in that round",
            "Add their answers, or choose another --round",
        ): [
            f"{answers.quantity.id} ({', '.join(answers.absent)})"
            for answers in panel
            if answers.beliefs and answers.absent
        ],
        (
            "with point judgements only, so that p05 to p95 shows nothing but disagreement",
            "Ask for a low and a high value too",
        ): [
            answers.quantity.id
            for answers in panel
            if answers.beliefs
            and all(belief.values[0] == belief.values[-1] for belief in answers.beliefs.values())
        ],
        (
            "whose estimate differs threefold from p50, as a few experts carry it",
            "Check their answers, or use --method median",
        ): where(_far_from_median),
        (
            "on which the panel collapsed on one value, with the same answer from everyone",
            "Check that they answered alone",
        ): [
            answers.quantity.id
            for answers in panel
            for first in [[*answers.earlier, answers.beliefs][0]]
            if diagnostics.identical([belief.values for belief in first.values()])
        ],
        (
            "with no stated value below zero, but over 1% of the distribution there",
            "If that cannot be, give the table a column min with 0",
        ): [
            answers.quantity.id
            for answers in panel
            if reaches_below_zero([*stated[answers.quantity.id].values()], answers.quantity.support)
        ],
        ("that no family fits well", "Use the percentiles, and not the fit"): where(
            lambda each: each.fits and each.fits[0].poor
        ),
    }
    far = ((name, caution) for name, people in stated.items() for caution in outliers(people))
    return summarised(far) + [
        f"{count(len(cases), 'quantity', 'quantities')} {what}: "
        f"{', '.join(cases[:3])}{', …' * (len(cases) > 3)}. {advice}."
        for (what, advice), cases in kinds.items()
        if cases
    ]


def _three_points(answers: Answers) -> dict[str, list[float]]:
    return {name: [*map(one.quantile, THREE_LEVELS)] for name, one in answers.beliefs.items()}
