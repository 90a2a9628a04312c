"""Pools each quantity's answers, fits distributions to the pool, and says what to doubt."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.estimates.pool_result import ExpertScore, PooledQuantity, PoolResult
from delphi_core.formatting import count
from delphi_core.stats import cooke, diagnostics
from delphi_core.stats.distribution import THREE_LEVELS, Belief
from delphi_core.stats.fitting import fit_families
from delphi_core.stats.pools import PoolMethod, pool_beliefs
from delphi_core.stats.summary import differ_threefold
from delphi_core.study.people import MEDIAN
from delphi_core.study.values import PersonJudgement, Quantity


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


def _unpooled(answers: Answers) -> PooledQuantity:
    quantity = answers.quantity
    return PooledQuantity(quantity.id, quantity.unit, answers.round, len(answers.beliefs))


def _with_percentiles(
    pooled: PooledQuantity, percentiles: dict[float, float], weights: dict[str, float]
) -> PooledQuantity:
    p05, p50, p95 = map(percentiles.get, THREE_LEVELS)
    return replace(pooled, p05=p05, p50=p50, p95=p95, percentiles=percentiles, weights=weights)


def pool_fixed(answers: Answers, method: PoolMethod, fixed: Mapping[str, float]) -> PooledQuantity:
    pooled, support = _unpooled(answers), answers.quantity.support
    if not answers.beliefs:
        return replace(pooled, reason=f"no expert answered in round {answers.round}")
    beliefs = list(answers.beliefs.values())
    weights = [fixed[expert] for expert in answers.beliefs]
    try:
        numbers = pool_beliefs(method, beliefs, weights, support)
    except ValueError as error:
        return replace(pooled, reason=str(error))
    pooled = replace(pooled, **asdict(numbers))
    percentiles = dict(zip(THREE_LEVELS, (numbers.p05, numbers.p50, numbers.p95), strict=True))
    total = math.fsum(weights)
    shares = {expert: fixed[expert] / total for expert in answers.beliefs}
    return _with_percentiles(pooled, percentiles, shares)


def pool_by_performance(
    path: Path,
    panel: Sequence[Answers],
    known: Mapping[str, float],
    weighting: cooke.Weighting,
    optimise: bool,
) -> PoolResult:
    beliefs = [belief for answers in panel for belief in answers.beliefs.values()]
    levels = tuple(sorted({level for belief in beliefs for level in belief.levels}))
    if MEDIAN not in levels or len(levels) < 2:
        raise BadInput(f"{path}: the classical model needs a median and a range around it.")
    items = [_item(answers, levels, known.get(answers.quantity.id)) for answers in panel]
    seeds = [item for item in items if item.realization is not None]
    try:
        scored = cooke.score_panel(seeds, levels, weighting, optimise)
    except ValueError as error:
        raise BadInput(f"{path}: {error}.") from None
    pooled = []
    for answers, item in zip(panel, items, strict=True):
        whole = sum(belief.levels == levels for belief in answers.beliefs.values())
        row = replace(_unpooled(answers), n_experts=whole, realization=item.realization)
        try:
            percentiles = dict(zip(levels, scored.quantiles(item), strict=True))
        except ValueError as error:
            pooled.append(replace(row, reason=str(error)))
            continue
        row = replace(row, estimate=percentiles[MEDIAN])
        pooled.append(_with_percentiles(row, percentiles, scored.weights(item)))
    experts = tuple(
        ExpertScore(score.calibration, score.information, score.seeds_answered, expert)
        for expert, score in scored.experts.items()
    )
    validation = (
        None if weighting == "equal" else cooke.leave_one_out(seeds, levels, weighting, optimise)
    )
    warnings = (*scored.doubts(items), *cooke.caveats(items))
    return PoolResult(
        "cooke", tuple(pooled), warnings, experts, scored.decision_maker, scored.cutoff, validation
    )


def _item(answers: Answers, levels: Sequence[float], realization: float | None) -> cooke.Item:
    values = {
        expert: [belief.quantile(level) if level in belief.levels else math.nan for level in levels]
        for expert, belief in answers.beliefs.items()
    }
    quantity = answers.quantity
    return cooke.Item(quantity.id, values, quantity.support.scale == "log", realization)


def with_fits_and_diagnostics(
    pooled: PooledQuantity, answers: Answers, fit_experts: bool
) -> PooledQuantity:
    if pooled.estimate is None:
        return pooled
    support = answers.quantity.support
    rounds = [
        {expert: belief for expert, belief in beliefs.items() if MEDIAN in belief.levels}
        for beliefs in (*answers.earlier, answers.beliefs)
    ]
    medians = [
        {expert: belief.quantile(MEDIAN) for expert, belief in beliefs.items()}
        for beliefs in rounds
    ]
    expert_fits = {
        expert: tuple(fit_families(belief.levels, belief.values, support))
        for expert, belief in rounds[-1].items()
        if fit_experts
    }
    return replace(
        pooled,
        fits=tuple(fit_families([*pooled.percentiles], [*pooled.percentiles.values()], support)),
        expert_fits=expert_fits,
        convergence=diagnostics.convergence(medians),
        collapsed=diagnostics.collapsed(list(rounds[-1].values())),
    )


def _far_from_median(pooled: PooledQuantity) -> bool:
    estimate, median = pooled.estimate, pooled.p50
    return estimate is not None and median is not None and differ_threefold(estimate, median)


def pool_warnings(pooled: Sequence[PooledQuantity], panel: Sequence[Answers]) -> list[str]:
    def where(holds: Callable[[PooledQuantity], object]) -> list[str]:
        return [each.quantity for each in pooled if holds(each)]

    kinds = {
        "pooled without someone who did not answer in that round": [
            f"{answers.quantity.id} ({', '.join(answers.absent)})"
            for answers in panel
            if answers.beliefs and answers.absent
        ],
        "with point judgements only, so that p05 to p95 shows nothing but disagreement": [
            answers.quantity.id
            for answers in panel
            if answers.beliefs
            and all(belief.values[0] == belief.values[-1] for belief in answers.beliefs.values())
        ],
        "whose estimate differs threefold from p50, as a few experts carry it": where(
            _far_from_median
        ),
        "on which the panel collapsed on one value": where(lambda each: each.collapsed),
        "that no family fits well": where(lambda each: each.fits and each.fits[0].poor),
    }
    return [
        f"{count(len(cases), 'quantity', 'quantities')} {what}: "
        f"{', '.join(cases[:3])}{', …' * (len(cases) > 3)}."
        for what, cases in kinds.items()
        if cases
    ]
