"""How evaluations read in the terminal."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from delphi_cli.terminal import print_table, say
from delphi_core.formatting import (
    abridged,
    amount,
    correlation,
    count,
    dollars,
    interval,
    number,
    percent,
)

if TYPE_CHECKING:
    from delphi_core.evaluation.experiments import Evaluation
    from delphi_core.evaluation.savings import Saving
    from delphi_core.evaluation.scores import ErrorFall, MethodScore
    from delphi_core.evaluation.verdicts import BenchmarkVerdict
    from delphi_core.evaluation.worth import PanelWorth
    from scalable_delphi import (
        Alignment,
        Calibration,
        PersonaAblation,
        Recall,
        Sensitivity,
        TrackRecord,
    )

_COLOURS = {"pass": "green", "fail": "red", "too_little_data": "yellow"}
_STAGES = {"one_expert": "one expert", "round_1": "round 1", "protocol": "whole protocol"}
_MOST_LISTED = 30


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
    """Narrow tables: the estimates, the outcomes of events, and any intervals."""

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
    if of_events := [s for s in scores if s.events]:
        headers = ["events", "n", "Brier score", "skill over the base rate"]
        rows = (
            [label(s), str(s.events), number(s.brier), number(s.brier_skill)] for s in of_events
        )
        print_table(headers, rows, right=headers[1:])
        say()
    if stated := [s for s in scores if s.coverage is not None or s.failed]:
        headers = ["90% uncertainty", "n", "failed", "coverage", "binomial p", "interval score"]
        rows = (
            [
                label(s),
                str(s.n - s.events),
                str(s.failed),
                percent(s.coverage),
                number(s.coverage_p, 2),
                number(s.interval_score),
            ]
            for s in stated
        )
        print_table(headers, rows, right=headers[1:])
        say()


def _print_disagreement(scores: Sequence["MethodScore"]) -> None:
    for score in (s for s in scores if s.disagreement_coverage is not None):
        say(
            f"The uncertainty interval held {percent(score.coverage)} of the true values. The "
            f"disagreement interval, which is no error bar, held "
            f"{percent(score.disagreement_coverage)}.\n"
        )


def _print_worth(worth: "PanelWorth") -> None:
    if worth.n:
        headers = ["logit or log scale", "n", "error", "interval score"]
        rows = (
            [
                _STAGES[s.stage],
                str(worth.n),
                number(s.scaled_error),
                number(s.scaled_interval_score),
            ]
            for s in worth.stages
        )
        print_table(headers, rows, right=headers[1:])
        say()
    for finding in worth.findings:
        say(finding)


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
                number(None) if tally.covered is None else f"{tally.covered:,} of {saving.n:,}",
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
    if memorised or verdict.memorisation_basis == "recall":
        say(f"  {verdict.memorisation}")
    say()


def _print_ending(result: "Evaluation") -> None:
    if result.models:
        calls = count(result.calls, "call")
        say(f"{', '.join(result.models)}: {calls}, cost {dollars(result.cost_usd)}.")
    if result.figure:
        say(f"Figure: {result.figure}")


def _print_overall(result: "Calibration | Sensitivity") -> None:
    if result.verdict and len(result.verdicts) > 1:
        say(f"Overall verdict: {result.verdict}", f"bold {_COLOURS[result.verdict]}")
    say("Intervals in brackets are 95% intervals.", "dim")
    _print_ending(result)


def print_calibration(result: "Calibration") -> None:
    for verdict in result.verdicts:
        _print_heading(verdict)
        scores = (*result.results, *result.rounds, *result.experts)
        if own := [score for score in scores if score.benchmark == verdict.benchmark]:
            _print_scores(own)
            _print_disagreement(own)
        for worth in result.worth:
            if worth.benchmark == verdict.benchmark:
                _print_worth(worth)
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
    found = {(e.quantity, e.panel): e for e in result.estimates}
    questions, panels = (list(dict.fromkeys(key[side] for key in found)) for side in (0, 1))
    means = {key: _within(e.estimate, e.p05, e.p95) for key, e in found.items()}
    spreads = {key: interval(e.ci_low, e.ci_high) for key, e in found.items()}
    for title, cells in (f"{result.unit} (90% uncertainty)", means), ("disagreement", spreads):
        rows = ([q, *(cells.get((q, panel), "failed") for panel in panels)] for q in questions)
        print_table([title, *panels], rows)
        say()
    say("Disagreement is the 95% interval of a panel's mean. It is no error bar.\n", "dim")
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


def print_recall(result: "Recall") -> None:
    headers = ["benchmark", "n", "failed", "recalled", "near misses", "p"]
    rows = (
        [s.benchmark, *map(str, (s.n, s.failed, s.recalled, s.near_misses)), number(s.p_value, 2)]
        for s in result.results
    )
    print_table(headers, rows, right=headers[1:])
    say()
    for score in result.results:
        say(f"{score.benchmark}: {score.finding}", "red" if score.memorised else "")
    say()
    _print_ending(result)


def print_track_record(result: "TrackRecord") -> None:
    say(f"{result.study}: {count(result.n, 'row')} of {result.table} scored\n", "bold")
    for finding in result.findings:
        say(finding)
    if result.reliability:
        headers = ["probability given", "events", "mean", "happened (95% interval)"]
        rows = (
            [
                f"{percent(band.low)} to {percent(band.high)}",
                f"{band.n:,}",
                percent(band.forecast),
                _within(band.observed, band.observed_low, band.observed_high, percent),
            ]
            for band in result.reliability
        )
        say()
        print_table(headers, rows, right=headers[1:3])
    missed = [
        f"{row.quantity}, as of {row.as_of}: {amount(row.value, row.unit)}, against "
        f"{interval(row.p05, row.p95)}"
        for row in result.rows
        if row.covered is False
    ]
    left = [f"row {r.row}, {r.quantity}, as of {r.as_of}: {r.reason}" for r in result.unscored]
    for title, lines in ("Outside the 90% uncertainty interval", missed), ("Not scored", left):
        if lines:
            say(f"\n{title}:", "bold")
            say("\n".join(f"  {line}" for line in abridged(lines, _MOST_LISTED)))
    if result.figure:
        say(f"\nFigure: {result.figure}")
