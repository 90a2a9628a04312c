"""`delphi risk`."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.portfolio_output import print_portfolio
from delphi_cli.progress import progress_bar
from delphi_cli.run_output import report_warnings
from delphi_cli.terminal import print_json, print_table, say
from delphi_core.formatting import (
    abridged,
    apart,
    count,
    number,
    percent,
    rounded,
    to_error,
    with_error,
)

if TYPE_CHECKING:
    from delphi_core.risk.risk_result import Decision, EventImportance, Output, RiskResult

_MOST_RANKED = 5
_MOST_LISTED = 20
_LABELS = {
    "uncertainty in the expected value": "doubt about the average; it says nothing of a bad year",
    "outcomes, with chance events": "what may happen, from both uncertainty and chance",
}


def risk(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="STUDY|TREE.xml...|NET.bif",
            help="A study with a risk: section, the files of an Open-PSA tree, or a BIF network.",
            show_default=False,
        ),
    ],
    observe: Annotated[
        list[str] | None,
        Option(metavar="VARIABLE=STATE", help="An observation in the network. Repeatable."),
    ] = None,
    mission_time: Annotated[
        float | None,
        Option(metavar="HOURS", help="The fault tree's mission time. Replaces the study's own."),
    ] = None,
    model: options.ModelOption = None,
    figures: options.FiguresOption = None,
    since: Annotated[
        str | None,
        Option(
            metavar="DATE", help="Explain the headline's change since the last run before then."
        ),
    ] = None,
    save_draws: Annotated[
        Path | None,
        Option(metavar="FILE.parquet", help="Write the draws of the outputs and options."),
    ] = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Carry the estimates through a risk model. Calls nothing."""
    arguments = options.passed_on(locals())
    with progress_bar() as on_progress:
        result = delphi.risk(*arguments.pop("sources"), **arguments, on_progress=on_progress)
    if as_json:
        print_json(result)
    else:
        _print_risk(result, figures)
        if save_draws:
            say(f"Wrote the draws to {save_draws}.")
    notes = [(each.quantity, note) for each in result.estimates for note in each.warnings]
    report_warnings(notes, result.warnings)


def _print_risk(result: "RiskResult", figures: Path | None) -> None:
    if result.observed:
        say(f"Given {', '.join(map('='.join, result.observed.items()))}:\n")
    if result.mission_time is not None:
        say(f"For a mission time of {result.mission_time:,.10g}:\n")
    print_portfolio(result)
    if result.outputs:
        _print_outputs("output", result.outputs)
    _print_rankings([output for output in result.outputs if output.ranking])
    if result.decision:
        _print_decision(result.decision)
    for top, events in groupby(result.importance, key=lambda entry: entry.top):
        _print_importance(top, list(events))
    options = result.decision.options if result.decision else ()
    labels = {output.label for output in (*result.outputs, *options)}
    is_drawn = labels != {"exact"}
    if is_drawn:
        say(f"\n{result.draws:,} draws, seed {result.seed}. ± is one Monte Carlo standard error.")
    for label, meaning in _LABELS.items():
        if label in labels:
            say(f"{label}: {meaning}", "dim")
    if result.figures:
        say(f"\nWrote {count(len(result.figures), 'figure')} to {figures}.")
    elif figures is not None:
        say("\nNo figure was written, since no output varies.")
    elif is_drawn:
        say("\nFor exceedance curves and rankings as plots, add --figures DIR.")


def _print_outputs(kind: str, outputs: Sequence["Output"]) -> None:
    if all(output.label == "exact" for output in outputs):
        rows = [[output.name, number(output.mean, 6)] for output in outputs]
        print_table([kind, "exact value"], rows, right=["exact value"])
        return
    numbers = ["mean", "±", "p05", "p50", "p95", "p99"]
    print_table(
        [kind, *numbers, "the spread shows"],
        (
            [
                each.name,
                to_error(each.mean, each.mc_error),
                rounded(each.mc_error, 2),
                *apart((each.p05, each.p50, each.p95, each.p99)),
                each.label,
            ]
            for each in outputs
        ),
        right=numbers,
    )
    if names := [each.name for each in outputs if each.is_beyond_draws]:
        say(
            f"The mean of {', '.join(abridged(names, _MOST_RANKED))} includes events that are too "
            "rare for the percentiles to show.",
            "dim",
        )


def _print_rankings(outputs: Sequence["Output"]) -> None:
    if not outputs:
        return
    rows = []
    for output in outputs[-_MOST_LISTED:]:
        for rank, entry in enumerate(output.ranking[:_MOST_RANKED]):
            shares = (
                f"{to_error(100 * entry.share, 100 * entry.mc_error)}%",
                percent(entry.mc_error, 2),
            )
            rows.append(["" if rank else output.name, entry.title, *shares])
    say("\nThe share of an output's variance that knowing an input would remove", "bold")
    print_table(["output", "input", "share", "±"], rows, right=["share", "±"])
    if len(rows) < sum(len(output.ranking) for output in outputs):
        say("The largest shares only; --json has all.", "dim")


def _print_decision(decision: "Decision") -> None:
    if decision.best is None:
        say("\nDecision: a rare event hides which option has the least expected loss", "bold")
        _print_outputs("option", decision.options)
        return
    say(f"\nDecision: {decision.best} has the least expected loss", "bold")
    _print_outputs("option", decision.options)
    say(f"It leads by {with_error(decision.margin, decision.margin_mc_error)}.")
    say("\nThe expected value of knowing an input before deciding", "bold")
    named = [("all inputs (EVPI)", decision.evpi)]
    named += [(" + ".join(each.quantities), each) for each in decision.evppi[:_MOST_LISTED]]
    print_table(
        ["knowing", "value", "numerical error"],
        [
            [name, rounded(each.value), " to ".join(apart([each.low, each.high]))]
            for name, each in named
        ],
        right=["value"],
    )
    _say_rest(len(decision.evppi), "input")


def _print_importance(top: str, events: Sequence["EventImportance"]) -> None:
    say(f"\nImportance of the basic events for {top}, at their mean probabilities", "bold")
    numbers = ["probability", "Birnbaum", "Fussell-Vesely"]
    print_table(
        ["event", *numbers, "from"],
        (
            [e.event, *map(number, (e.probability, e.birnbaum, e.fussell_vesely)), e.source]
            for e in events[:_MOST_LISTED]
        ),
        right=numbers,
    )
    _say_rest(len(events), "event")


def _say_rest(listed: int, noun: str) -> None:
    if listed > _MOST_LISTED:
        say(f"The first {_MOST_LISTED} of {count(listed, noun)}; --json has all.", "dim")
