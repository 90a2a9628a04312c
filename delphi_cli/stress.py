"""`delphi stress`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.progress import progress_bar
from delphi_cli.run_output import report_failures, show_forecast
from delphi_cli.terminal import print_json, print_table, say, tell, warn
from delphi_core.formatting import count, dollars, number, percent, rounded, signed
from delphi_core.stress.defaults import DEFAULT_REPLICATES

if TYPE_CHECKING:
    from delphi_core.stats.effects import Effect
    from delphi_core.stress.shifts import OutputShift
    from delphi_core.stress.stress_result import ShiftedHeadline
    from scalable_delphi import StressResult

_MOST_EFFECTS = 40


def stress(
    study: options.StudyFile,
    quantities: Annotated[
        list[str] | None,
        Option("--quantity", metavar="ID", help="Test only this quantity or family. Repeatable."),
    ] = None,
    scenarios: Annotated[
        list[str] | None,
        Option(
            "--scenario",
            metavar="NAME",
            help="Ask only this scenario, and remove no evidence. Repeatable.",
        ),
    ] = None,
    replicates: Annotated[
        int, Option(help="Whole panel runs for each change.")
    ] = DEFAULT_REPLICATES,
    model: options.ModelOption = None,
    concurrency: options.Concurrency = options.CONCURRENCY,
    dry_run: options.DryRun = False,
    budget: options.BudgetOption = None,
    figures: options.FiguresOption = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Find the evidence that the estimates rest on, and ask the scenarios."""
    arguments = options.passed_on(locals())
    if dry_run:
        show_forecast(delphi.stress(**arguments), as_json)
        return
    with progress_bar() as on_progress:
        result = delphi.stress(**arguments, on_progress=on_progress)
    (print_json if as_json else _print_stress)(result)
    warn(result.warnings)
    if not result.ok:
        _report_unfinished(result)
        raise Exit(1)


def _print_stress(result: "StressResult") -> None:
    if result.headline and result.headline_shifts:
        _print_headline(result.headline, result.headline_shifts)
    _print_effects(result.effects)
    if others := [each for each in result.risk_shifts if each not in result.headline_shifts]:
        _print_shifts(others)
    say(
        f"\n{count(result.replicates, 'panel run')} for each change; "
        f"{count(result.calls, 'call')}, cost {dollars(result.cost_usd)}."
    )
    say(f"Wrote {result.figures[0]}." if result.figures else "For a plot, add --figures DIR.")


def _print_headline(headline: "ShiftedHeadline", shifts: Sequence["OutputShift"]) -> None:
    unit = f", in {headline.unit}" if headline.unit else ""
    say(f"The scenarios' effects on {headline.output}{unit}", "bold")
    numbers = [
        "mean",
        "with it",
        "shift",
        "noise",
        "p",
        "p95",
        "p95 with it",
        "chance over appetite",
    ]
    print_table(
        ["scenario", *numbers],
        (
            [
                each.change.partition(":")[2],
                *map(rounded, (each.baseline, each.baseline + each.shift)),
                "+" * (each.shift > 0) + rounded(each.shift),
                rounded(each.noise),
                number(each.p_value, 2),
                *map(rounded, (each.baseline_p95, each.baseline_p95 + each.shift_p95)),
                f"{percent(each.baseline_over_appetite, 2)} to {percent(each.over_appetite, 2)}",
            ]
            for each in shifts
        ),
        right=numbers,
        omit=numbers[-1:] if shifts[0].over_appetite is None else (),
    )
    say()


def _print_effects(effects: Sequence["Effect"]) -> None:
    is_long = len(effects) > _MOST_EFFECTS
    shown = [each for each in effects if not (is_long and each.load_bearing is False)]
    numbers = ["baseline", "shift", "noise", "detectable", "p"]
    print_table(
        ["quantity", "change", *numbers, "verdict"],
        (
            [
                each.quantity,
                each.change,
                number(each.baseline),
                signed(each.shift),
                *(number(value, 2) for value in (each.noise, each.detectable, each.p_value)),
                each.finding,
            ]
            for each in shown
        ),
        right=numbers,
    )
    if left := len(effects) - len(shown):
        say(f"{count(left, 'change')} had no detectable effect; --json lists them.")
    say("\nnoise:      the standard deviation of one panel run", "dim")
    say("detectable: the smallest shift that would be found four times in five", "dim")
    say("p:          after Holm's correction within each quantity", "dim")


def _print_shifts(shifts: Sequence["OutputShift"]) -> None:
    numbers = ["mean", "shift", "noise", "p95", "p95 shift"]
    moved = [each for each in shifts if each.shift or each.shift_p95]
    say("\nThe scenarios' effects on the risk outputs (not tested)", "bold")
    print_table(
        ["change", "output", *numbers],
        (
            [
                each.change,
                each.output,
                number(each.baseline),
                signed(each.shift),
                number(each.noise, 2),
                number(each.baseline_p95),
                signed(each.shift_p95),
            ]
            for each in moved
        ),
        right=numbers,
    )
    if len(moved) < len(shifts):
        say("Outputs that did not move are not listed.", "dim")


def _report_unfinished(result: "StressResult") -> None:
    runs = [(f"{f.experiment} · run {f.run} · {f.quantity}", f.reason) for f in result.failures]
    if result.stopped:
        tell(f"stopped: {result.stopped}.", "red")
        tell(
            f"{count(len(runs), 'panel run')} to go. Every answer so far is kept, and a quantity "
            "gets no verdict until all of its runs are in."
        )
        return
    report_failures(runs)
    tell("These runs are left out of their arms. Run the command again to retry them.")
