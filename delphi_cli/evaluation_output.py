"""How evaluations read in the terminal."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from delphi_cli.terminal import print_table, say
from delphi_core.formatting import correlation, count, dollars, number, percent

if TYPE_CHECKING:
    from delphi_core.evaluation.experiments import Evaluation
    from delphi_core.evaluation.savings import Saving
    from delphi_core.evaluation.scores import ErrorFall, MethodScore
    from delphi_core.evaluation.verdicts import BenchmarkVerdict
    from scalable_delphi import Alignment, Calibration, PersonaAblation, Sensitivity

_COLOURS = {"pass": "green", "fail": "red", "too_little_data": "yellow"}


def _within(
    value: float | None,
    low: float | None,
    high: float | None,
    write: Callable[[float | None], str] = number,
) -> str:
    if low is None or high is None:
        return write(value)
    return f"{write(value)} ({write(low)} to {write(high)})"


def _print_scores(scores: Sequence["MethodScore"], by_condition: bool = False) -> None:
    """Two narrow tables: the estimates, then the intervals of the methods that state any."""

    def label(score: "MethodScore") -> str:
        return (by_condition and score.condition) or score.method

    if unit := scores[0].unit:
        print_table(
            ["estimates", "n", "Pearson", "Spearman", f"MAE ({unit})"],
            (
                [
                    label(s),
                    str(s.n),
                    _within(s.pearson, s.pearson_low, s.pearson_high, correlation),
                    _within(s.spearman, s.spearman_low, s.spearman_high, correlation),
                    _within(s.mae, s.mae_low, s.mae_high),
                ]
                for s in scores
            ),
            right=["n"],
        )
        say()
    if stated := [s for s in scores if s.coverage is not None or s.failed]:
        headers = ["90% intervals", "n", "failed", "coverage", "binomial p", "interval score"]
        rows = (
            [
                label(s),
                str(s.n),
                str(s.failed),
                percent(s.coverage),
                number(s.coverage_p, 2),
                number(s.interval_score),
            ]
            for s in stated
        )
        print_table(headers, rows, right=headers[1:])
        say()


def _print_falls(falls: Sequence["ErrorFall"], benchmark: str) -> None:
    for f in falls:
        if f.benchmark == benchmark:
            fall = _within(f.fall, f.low, f.high)
            say(f"Fall in error from {f.before} to {f.after}: {fall} {f.unit}, n = {f.n}")


def _print_saving(saving: "Saving") -> None:
    early = f"{saving.stopped_early:,} of {count(saving.n, 'panel')}"
    say(f"\nWith panel.adaptive, {early} would have stopped early.\n")
    headers = ["from the same replies", "calls", "cost", "covered", "scaled error", "MAE"]
    sides = [("full panel", saving.full), ("adaptive", saving.adaptive)]
    print_table(
        headers,
        (
            [
                name,
                f"{tally.calls:,}",
                dollars(tally.cost_usd),
                f"{tally.covered:,} of {saving.n:,}",
                number(tally.scaled_error),
                number(tally.mae),
            ]
            for name, tally in sides
        ),
        right=headers[1:],
    )


def _print_heading(verdict: "BenchmarkVerdict") -> None:
    published = f"published {verdict.published}" if verdict.published else "no publication date"
    say(f"{verdict.benchmark} ({published})\n", "bold")


def _print_verdict(verdict: "BenchmarkVerdict") -> None:
    if verdict.verdict is None:
        return
    memorised = ", possibly memorised" if verdict.possibly_memorised else ""
    say(f"\nVerdict: {verdict.verdict}{memorised}", f"bold {_COLOURS[verdict.verdict]}")
    for reason in verdict.reasons:
        say(f"  {reason.status}: {reason.text}")
    if memorised:
        say("  The model's training is not known to have ended before these data were public.")
    say()


def _print_ending(result: "Evaluation") -> None:
    say("Intervals in brackets are 95% intervals.", "dim")
    if result.models:
        calls = count(result.calls, "call")
        say(f"{', '.join(result.models)}: {calls}, cost {dollars(result.cost_usd)}.")
    if result.figure:
        say(f"Figure: {result.figure}")


def _print_overall(result: "Calibration | Sensitivity") -> None:
    if result.verdict and len(result.verdicts) > 1:
        say(f"Overall verdict: {result.verdict}", f"bold {_COLOURS[result.verdict]}")
    _print_ending(result)


def print_calibration(result: "Calibration") -> None:
    for verdict in result.verdicts:
        _print_heading(verdict)
        scores = (*result.results, *result.rounds, *result.experts)
        if own := [score for score in scores if score.benchmark == verdict.benchmark]:
            _print_scores(own)
        _print_falls(result.deliberation, verdict.benchmark)
        for saving in result.adaptive:
            if saving.benchmark == verdict.benchmark:
                _print_saving(saving)
        _print_verdict(verdict)
    _print_overall(result)


def print_sensitivity(result: "Sensitivity") -> None:
    for verdict in result.verdicts:
        name = verdict.benchmark
        _print_heading(verdict)
        _print_scores([s for s in result.results if s.benchmark == name], by_condition=True)
        if cited := [c for c in result.citations if c.benchmark == name]:
            headers = ["rationales", "n", "cite evidence", "cite a description"]
            rows = (
                [c.condition, str(c.n), percent(c.any_evidence), percent(c.descriptions)]
                for c in cited
            )
            print_table(headers, rows, right=headers[1:])
            say()
        if shown := [r for r in result.rationales if r.benchmark == name]:
            one = shown[0]
            say(f"Expert {one.expert}, round 1, on {one.quantity} (actual {number(one.actual)}):")
            print_table(
                ["condition", "estimate", "rationale"],
                ([r.condition, number(r.estimate), r.rationale] for r in shown),
                right=["estimate"],
            )
            say()
        _print_falls(result.falls, name)
        _print_verdict(verdict)
    _print_overall(result)


def _print_panels(result: "Alignment | PersonaAblation") -> None:
    cells = {
        (e.quantity, e.panel): _within(e.estimate, e.ci_low, e.ci_high) for e in result.estimates
    }
    questions, panels = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    rows = ([q, *(cells.get((q, panel), "failed") for panel in panels)] for q in questions)
    print_table([f"question ({result.unit})", *panels], rows)
    say()
    headers = ["panels", "n", f"MAD ({result.mad[0].unit})" if result.mad else "MAD", "Spearman"]
    rows = (
        [f"{d.a} and {d.b}", str(d.n), number(d.points, 4), correlation(d.spearman)]
        for d in result.mad
    )
    print_table(headers, rows, right=headers[1:])
    say()


def print_alignment(result: "Alignment") -> None:
    _print_heading(result.verdicts[0])
    _print_panels(result)
    for order in result.orderings:
        say(f"{order.panel}, lowest first: {', '.join(order.quantities)}")
    _print_verdict(result.verdicts[0])
    _print_ending(result)


def print_personas(result: "PersonaAblation") -> None:
    say(f"{result.benchmark}\n", "bold")
    _print_panels(result)
    unit = result.mad[0].unit
    say(
        f"Changing the personas moves the estimates by {number(result.effect)} {unit}; asking "
        f"again moves them by {number(result.noise_floor)}."
    )
    say(f"Superforecasters minus diverse personas, on average: {number(result.shift)} {unit}.\n")
    _print_ending(result)
