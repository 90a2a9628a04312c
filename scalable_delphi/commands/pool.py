"""Pools a table of people's judgements, with no study and no model call."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import get_args

from delphi_core.errors import BadInput
from delphi_core.estimates.pool_result import PoolResult
from delphi_core.estimates.table_pooling import (
    answers_by_quantity,
    pool_by_performance,
    pool_fixed,
    pool_warnings,
)
from delphi_core.files.tables import read_table
from delphi_core.stats import cooke
from delphi_core.study.people import judgements_in
from delphi_core.study.pool_tables import quantities_in, read_expert_weights, read_realizations
from delphi_core.study.values import PoolName

File = str | PathLike[str]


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
    panel = answers_by_quantity(quantities, judgements, round)
    if not any(answers.beliefs for answers in panel):
        when = "" if round is None else f" for round {round}"
        raise BadInput(f"{table}: the table holds no answers{when}.")
    experts = list(dict.fromkeys(judgement.expert for judgement in judgements))
    if method == "cooke":
        if realizations is None:
            raise BadInput("--method cooke needs --realizations, the seed questions' true values.")
        known = read_realizations(Path(realizations), quantities, encoding)
        result = pool_by_performance(
            Path(table), panel, known, weights or "global", optimise, fit_experts
        )
        in_table_order = {expert: place for place, expert in enumerate(experts)}
        ordered = sorted(result.experts, key=lambda score: in_table_order[score.expert])
        result = replace(result, experts=tuple(ordered))
    else:
        fixed = dict.fromkeys(experts, 1.0)
        if expert_weights is not None:
            fixed = read_expert_weights(Path(expert_weights), experts, encoding)
        result = PoolResult(
            method, tuple(pool_fixed(each, method, fixed, fit_experts) for each in panel), ()
        )
    warnings = [*result.warnings, *pool_warnings(result.quantities, panel)]
    if "weight" in source.columns and expert_weights is None:
        warnings.append("The weight column is ignored. Fixed weights come from --expert-weights.")
    return replace(result, warnings=tuple(warnings))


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
