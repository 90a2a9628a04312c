"""Pools a table of people's judgements, with no study and no model call."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import get_args

from delphi_core.errors import BadInput
from delphi_core.formatting import count
from delphi_core.stats import cooke, diagnostics
from delphi_core.stats.distribution import THREE_LEVELS, Belief
from delphi_core.stats.fitting import fit_families
from delphi_core.stats.pooling import PoolMethod, pool_beliefs
from delphi_core.stats.summary import differ_threefold
from delphi_core.study.judgements import MEDIAN, judgements_in
from delphi_core.study.model import PersonJudgement, PoolName, Quantity
from delphi_core.study.pool_tables import quantities_in, read_expert_weights, read_realizations
from delphi_core.study.tables import read_table
from scalable_delphi.pool_result import ExpertScore, PooledQuantity, PoolResult

File = str | PathLike[str]


@dataclass(frozen=True)
class _Answers:
    """One quantity's beliefs by expert: those to pool, and those of the rounds before."""

    quantity: Quantity
    round: int
    beliefs: dict[str, Belief]
    earlier: list[dict[str, Belief]]
    absent: list[str]


def pool(
    table: File,
    method: PoolName = "mean",
    *,
    realizations: File | None = None,
    weights: cooke.Weighting | None = None,
    optimise: bool = False,
    expert_weights: File | None = None,
    round: int | None = None,
    fit_experts: bool = False,
    encoding: str = "utf-8",
) -> PoolResult:
    """Pool each quantity's last round, or the round named.

    `cooke` needs `realizations`, and takes `weights` (global by default) and `optimise`. The other
    methods take `expert_weights`, a table of `expert, weight`. A quantity whose pool is undefined
    has no estimate and a `reason`; the others are still pooled.
    """
    _check_options(method, realizations, weights, optimise, expert_weights)
    source = read_table(Path(table), required=("quantity", "expert"), encoding=encoding)
    quantities = quantities_in(source)
    judgements = judgements_in(source, quantities, allow_partial=method == "cooke")
    panel = _answers(quantities, judgements, round)
    if not any(answers.beliefs for answers in panel):
        when = "" if round is None else f" for round {round}"
        raise BadInput(f"{table}: the table holds no answers{when}.")
    experts = list(dict.fromkeys(judgement.expert for judgement in judgements))
    if method == "cooke":
        if realizations is None:
            raise BadInput("--method cooke needs --realizations, the seed questions' true values.")
        known = read_realizations(Path(realizations), quantities, encoding)
        result = _pool_by_performance(Path(table), panel, known, weights or "global", optimise)
        in_table_order = {expert: place for place, expert in enumerate(experts)}
        ordered = sorted(result.experts, key=lambda score: in_table_order[score.expert])
        result = replace(result, experts=tuple(ordered))
    else:
        fixed = dict.fromkeys(experts, 1.0)
        if expert_weights is not None:
            fixed = read_expert_weights(Path(expert_weights), experts, encoding)
        result = PoolResult(method, tuple(_pool_fixed(each, method, fixed) for each in panel), ())
    pooled = tuple(
        _with_fits_and_diagnostics(*pair, fit_experts)
        for pair in zip(result.quantities, panel, strict=True)
    )
    warnings = [*result.warnings, *_warnings(pooled, panel)]
    if "weight" in source.columns and expert_weights is None:
        warnings.append("The weight column is ignored. Fixed weights come from --expert-weights.")
    return replace(result, quantities=pooled, warnings=tuple(warnings))


def _check_options(
    method: PoolName,
    realizations: File | None,
    weights: cooke.Weighting | None,
    optimise: bool,
    expert_weights: File | None,
) -> None:
    if method not in get_args(PoolName):
        raise BadInput(f"--method: choose one of {', '.join(get_args(PoolName))}, not {method!r}.")
    if weights not in (None, *get_args(cooke.Weighting)):
        raise BadInput(f"--weights: choose equal, global or item, not {weights!r}.")
    if method != "cooke" and (realizations or weights or optimise):
        raise BadInput("--realizations, --weights and --optimise need --method cooke.")
    if method == "cooke" and expert_weights:
        raise BadInput("--expert-weights cannot go with --method cooke, which computes weights.")
    if weights == "equal" and optimise:
        raise BadInput("--optimise needs global or item weights; equal weights have no cut-off.")


def _answers(
    quantities: Mapping[str, Quantity], judgements: Sequence[PersonJudgement], wanted: int | None
) -> list[_Answers]:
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
        panel.append(_Answers(quantities[name], number, beliefs, earlier, sorted(absent)))
    return panel


def _unpooled(answers: _Answers) -> PooledQuantity:
    quantity = answers.quantity
    return PooledQuantity(quantity.id, quantity.unit, answers.round, len(answers.beliefs))


def _with_percentiles(
    pooled: PooledQuantity, percentiles: dict[float, float], weights: dict[str, float]
) -> PooledQuantity:
    p05, p50, p95 = map(percentiles.get, THREE_LEVELS)
    return replace(pooled, p05=p05, p50=p50, p95=p95, percentiles=percentiles, weights=weights)


def _pool_fixed(
    answers: _Answers, method: PoolMethod, fixed: Mapping[str, float]
) -> PooledQuantity:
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


def _pool_by_performance(
    path: Path,
    panel: Sequence[_Answers],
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


def _item(answers: _Answers, levels: Sequence[float], realization: float | None) -> cooke.Item:
    values = {
        expert: [belief.quantile(level) if level in belief.levels else math.nan for level in levels]
        for expert, belief in answers.beliefs.items()
    }
    quantity = answers.quantity
    return cooke.Item(quantity.id, values, quantity.support.scale == "log", realization)


def _with_fits_and_diagnostics(
    pooled: PooledQuantity, answers: _Answers, fit_experts: bool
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


def _warnings(pooled: Sequence[PooledQuantity], panel: Sequence[_Answers]) -> list[str]:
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
