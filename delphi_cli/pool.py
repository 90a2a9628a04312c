"""`delphi pool`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, say, warn
from delphi_core.errors import DelphiError
from delphi_core.formatting import MISSING, count, distribution, interval, number
from delphi_core.stats.summary import DISAGREEMENT
from delphi_core.study.values import PoolName

if TYPE_CHECKING:
    from delphi_core.estimates.pool_result import PooledQuantity, PoolResult
    from delphi_core.stats.measures import Fit, Score

_VERDICTS = {
    "better": "On seeds left out, these weights scored higher than equal weights.",
    "not_better": "On seeds left out, these weights scored no higher than equal weights.",
    "too_few_seeds": "There are too few seeds to tell whether these weights beat equal weights.",
}


def pool(
    table: Annotated[Path, Argument(metavar="TABLE", help="Judgements, as CSV, TSV or XLSX.")],
    method: Annotated[PoolName, Option(help="How to combine the experts.")] = "mean",
    realizations: Annotated[
        Path | None, Option(help="For cooke: a table of quantity and value, the seed questions.")
    ] = None,
    weights: Annotated[
        Literal["equal", "global", "item"] | None,
        Option(help="For cooke: the kind of weights, global by default."),
    ] = None,
    optimise: Annotated[
        bool, Option("--optimise", help="For cooke: choose the best calibration cut-off.")
    ] = False,
    expert_weights: Annotated[
        Path | None, Option(help="A table of expert and weight, for fixed weights.")
    ] = None,
    round: Annotated[
        int | None, Option(min=1, help="By default, each quantity's last round.")
    ] = None,
    fit_experts: Annotated[
        bool, Option("--fit-experts", help="Fit distributions to each expert, too.")
    ] = False,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Pool people's judgements from a table. No model is called."""
    result = delphi.pool(**options.passed_on(locals()))
    if as_json:
        print_json(result)
    else:
        _print_quantities(result)
        if fit_experts:
            _print_expert_fits(result)
        if result.decision_maker:
            _print_scores(result, result.decision_maker)
    warn(result.warnings)
    if failed := [pooled for pooled in result.quantities if pooled.estimate is None]:
        how_many = count(len(failed), "quantity", "quantities")
        reasons = "".join(f"\n  {pooled.quantity}: {pooled.reason}." for pooled in failed)
        raise DelphiError(f"{how_many} could not be pooled.{reasons}")


def _describe(fits: "tuple[Fit, ...]") -> str:
    if not fits:
        return MISSING
    best = fits[0]
    poor = f", poor: off by {number(best.misfit, 2)}" if best.poor else ""
    return distribution(best.family, best.parameters) + poor


def _print_quantities(result: "PoolResult") -> None:
    levels = next(([*each.percentiles] for each in result.quantities if each.percentiles), [])
    percentiles = [f"p{level * 100:02g}" for level in levels]
    show_interval = any(each.ci_low is not None for each in result.quantities)

    def cells(pooled: "PooledQuantity") -> list[str]:
        return [
            *(pooled.quantity, pooled.unit, str(pooled.round), str(pooled.n_experts)),
            number(pooled.estimate),
            *(number(pooled.percentiles.get(level)) for level in levels),
            interval(pooled.ci_low, pooled.ci_high),
            _describe(pooled.fits),
        ]

    numbers = ["round", "experts", "estimate", *percentiles, "disagreement"]
    headers, rows = ["quantity", "unit", *numbers, "best fit"], map(cells, result.quantities)
    print_table(headers, rows, right=numbers, omit=[] if show_interval else ["disagreement"])
    if percentiles:
        ends = f"{percentiles[0]} to {percentiles[-1]}"
        say(f"\n{ends}: the uncertainty about the quantity; quote this range", "dim")
    if show_interval:
        say(f"disagreement: {DISAGREEMENT}", "dim")


def _print_expert_fits(result: "PoolResult") -> None:
    rows = [
        (pooled.quantity, expert, _describe(fits))
        for pooled in result.quantities
        for expert, fits in pooled.expert_fits.items()
    ]
    say()
    print_table(["quantity", "expert", "best fit"], rows)


def _print_scores(result: "PoolResult", decision_maker: "Score") -> None:
    panels = {"decision maker": decision_maker}
    if validation := result.leave_one_out:
        panels |= {"leave-one-out": validation.weighted, "equal weights": validation.equal}
    numbers = ["seeds", "calibration", "information", "combined"]
    for header, scores in (
        ("expert", {score.expert: score for score in result.experts}),
        ("panel", panels),
    ):
        rows = [
            (
                name,
                str(score.seeds_answered),
                *map(number, (score.calibration, score.information, score.combined)),
            )
            for name, score in scores.items()
        ]
        say()
        print_table([header, *numbers], rows, numbers)
    say()
    if result.cutoff:
        say(f"Experts with a calibration below {number(result.cutoff)} have no weight.")
    if validation:
        say(_VERDICTS[validation.verdict])
