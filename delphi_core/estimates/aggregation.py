"""Pools a finished elicitation into a result's numbers, diagnostics and warnings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from delphi_core.estimates.seeds import cooke_item
from delphi_core.formatting import number
from delphi_core.protocol.judgements import Judgement, round_judgements
from delphi_core.protocol.steps import describe_missing
from delphi_core.protocol.transcript import MEDIATOR, Transcript
from delphi_core.stats import diagnostics
from delphi_core.stats.cooke import weighted_quantiles
from delphi_core.stats.distribution import THREE_LEVELS, Belief, Pert, mixture_quantile
from delphi_core.stats.fitting import fit_families
from delphi_core.stats.pools import pool_beliefs, pooled_estimate
from delphi_core.stats.summary import Numbers, differ_threefold
from delphi_core.stats.support import Support
from delphi_core.study.values import Given, Panel, PoolName

_FITTED_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def given_distribution(given: Given, support: Support) -> Belief | Pert:
    return Pert(*given.values) if given.kind == "pert" else Belief(given.values, support)


def given_fields(given: Given, support: Support) -> dict[str, Any]:
    p05, p50, p95 = map(given_distribution(given, support).quantile, THREE_LEVELS)
    return asdict(Numbers(p50, None, None, p05, p50, p95)) | {"given": asdict(given)}


def seat_weights(panel: Panel, members: Sequence[Judgement]) -> dict[str, float]:
    """The seats' fixed weights. People have one vote each, or `human_share` between them."""
    models = {m.label: panel.seat(m.expert).weight for m in members if m.kind == "model"}
    people = {m.label: 1.0 for m in members if m.kind == "person"}
    if panel.human_share is None or not people or not any(models.values()):
        return models | people
    shares = [(models, 1 - panel.human_share), (people, panel.human_share)]
    return {
        label: share * weight / math.fsum(group.values())
        for group, share in shares
        for label, weight in group.items()
    }


def _point(
    pool: PoolName, members: Sequence[Judgement], weights: Sequence[float], support: Support
) -> float:
    if pool != "cooke":
        return pooled_estimate(pool, [member.estimate for member in members], weights, support)
    by_label = {member.label: weight for member, weight in zip(members, weights, strict=True)}
    return weighted_quantiles(cooke_item("", members, support), by_label)[1]


def pooled_numbers(
    pool: PoolName, members: Sequence[Judgement], weights: Sequence[float], support: Support
) -> Numbers:
    """Raises ValueError, with the reason, where the pool is undefined."""
    beliefs = [member.belief(support) for member in members]
    if pool != "cooke":
        return pool_beliefs(pool, beliefs, weights, support)
    mixture = pool_beliefs("median", beliefs, weights, support)
    return replace(mixture, estimate=_point(pool, members, weights, support))


def _part(
    kind: str,
    pool: PoolName,
    members: Sequence[Judgement],
    weights: Sequence[float],
    support: Support,
) -> float | None:
    """People or models alone, each with one vote if the pool gives none of them weight."""
    group = [pair for pair in zip(members, weights, strict=True) if pair[0].kind == kind]
    own_weights = [weight for _, weight in group]
    try:
        return _point(
            pool,
            [m for m, _ in group],
            own_weights if any(own_weights) else [1.0] * len(group),
            support,
        )
    except ValueError:
        return None


def panel_fields(
    panel: Panel, transcript: Transcript, support: Support, earned: Mapping[str, float] | None
) -> dict[str, Any]:
    """The fields of a `ResultRecord` that the panel decides. `earned` are Cooke's weights."""
    rounds = [round_judgements(transcript, round) for round in range(1, panel.rounds + 1)]
    members, missing = rounds[-1], transcript.closings[-1].missing
    by_label = seat_weights(panel, members) if earned is None else earned
    weights = [by_label.get(member.label, 0.0) for member in members]
    numbers = pooled_numbers(panel.pool, members, weights, support)
    found = _diagnostics(rounds, support)
    silent = [r for r in range(1, panel.rounds) if not transcript.answer(r, MEDIATOR)]
    warnings = [
        describe_missing(missing),
        *(
            f"The mediator gave no summary of round {r}; experts saw its numbers alone."
            for r in silent
        ),
        _carried_warning(numbers),
        "The panel collapsed on one value, so its agreement is no sign of accuracy."
        if found["collapsed"]
        else "",
    ]
    return asdict(numbers) | {
        "model": ", ".join(dict.fromkeys(member.model for member in members if member.model)),
        "pool": panel.pool,
        "n_experts": len(members),
        "models_estimate": _part("model", panel.pool, members, weights, support),
        "people_estimate": _part("person", panel.pool, members, weights, support),
        "members": [
            {key: value for key, value in asdict(member).items() if key != "rationale"}
            | {"weight": weight}
            for member, weight in zip(members, weights, strict=True)
        ],
        "missing": missing,
        "rounds": [
            _round_summary(index + 1, judgements) for index, judgements in enumerate(rounds)
        ],
        "diagnostics": found,
        "warnings": list(filter(None, warnings)),
    }


def stored_members(members: Sequence[Mapping[str, Any]]) -> list[tuple[Judgement, float]]:
    """A result's `members` as judgements, without rationales, and their weights."""
    return [
        (
            Judgement(
                m["expert"],
                m["kind"],
                tuple(m["levels"]),
                tuple(m["values"]),
                "",
                m["model"],
                m["persona"],
            ),
            m["weight"],
        )
        for m in members
    ]


def _round_summary(round: int, judgements: Sequence[Judgement]) -> dict[str, Any]:
    estimates = [judgement.estimate for judgement in judgements]
    return {
        "round": round,
        "experts": len(estimates),
        "mean": fmean(estimates),
        "least": min(estimates),
        "greatest": max(estimates),
    }


def _diagnostics(rounds: Sequence[Sequence[Judgement]], support: Support) -> dict[str, Any]:
    models = [member for member in rounds[-1] if member.kind == "model"]
    convergence = diagnostics.convergence([{j.label: j.estimate for j in one} for one in rounds])
    shares = diagnostics.variance_shares(
        [m.estimate for m in models],
        [str(m.model) for m in models],
        [str(m.persona) for m in models],
    )
    return {
        "convergence": convergence and asdict(convergence),
        "collapsed": diagnostics.collapsed([member.belief(support) for member in rounds[-1]]),
        "variance_shares": shares and asdict(shares),
    }


def _carried_warning(numbers: Numbers) -> str:
    if not differ_threefold(numbers.estimate, numbers.p50):
        return ""
    return (
        f"The estimate ({number(numbers.estimate)}) and the panel's median belief "
        f"({number(numbers.p50)}) differ threefold or more: one expert may be carrying the mean."
    )


def fitted(members: Sequence[tuple[Judgement, float]], support: Support) -> list[dict[str, Any]]:
    """Every suitable family for the pool (expert null), then for each expert, best first."""
    beliefs, weights = [m.belief(support) for m, _ in members], [w for _, w in members]
    pooled = sorted(mixture_quantile(beliefs, weights, level) for level in _FITTED_LEVELS)
    targets: list[tuple[str | None, Sequence[float], Sequence[float]]] = [
        (None, _FITTED_LEVELS, pooled)
    ]
    targets += [(member.label, member.levels, member.values) for member, _ in members]
    return [
        {"expert": expert, **asdict(fit), "poor": fit.poor, "best": rank == 0}
        for expert, levels, values in targets
        for rank, fit in enumerate(fit_families(levels, values, support))
    ]
