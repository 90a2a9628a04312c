"""How a run and a dry run read in the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from delphi_cli.terminal import print_json, print_table, say, tell, warn
from delphi_core.estimates.cautions import Caution, about, summarised
from delphi_core.formatting import (
    PROBABILITY,
    count,
    distribution,
    dollars,
    interval,
    number,
    percent,
)
from delphi_core.grouping import grouped
from delphi_core.stats.summary import DISAGREEMENT, UNCERTAINTY

if TYPE_CHECKING:
    from scalable_delphi import Forecast, QuantityResult, RunResult

STUDY_PRICE_HINT = "State the model's prices under models: in the study."
_MOST_DETAILED = 20
_MOST_NAMED = 5


def _note_lines(notes: Iterable[tuple[str, str]]) -> Iterator[str]:
    """One line for each distinct note, with the quantities that it is about."""
    for note, names in grouped((note, name) for name, note in notes).items():
        yield f"{about(names)}: {note}"


def report_warnings(notes: Iterable[tuple[str, str]], general: Sequence[str]) -> None:
    """`notes` pairs quantities with their warnings. One that is `general` is said only once."""
    lines = list(_note_lines((name, note) for name, note in notes if note not in general))
    warn(lines[:_MOST_DETAILED])
    if rest := lines[_MOST_DETAILED:]:
        warn([f"--json has {count(len(rest), 'more warning')} about single quantities."])
    warn(general)


def report_failures(notes: Iterable[tuple[str, str]]) -> None:
    for line in _note_lines(notes):
        tell(f"failed: {line}", "red")


def _details(quantity: "QuantityResult") -> Iterator[str]:
    from delphi_core.estimates.moves import move_label

    if quantity.changed and quantity.previous_estimate is not None:
        label = move_label(quantity.beyond_noise)
        yield f"was {number(quantity.previous_estimate)}" + (label and f"; the move is {label}")
    for one in quantity.rounds:
        yield (
            f"round {one['round']}: mean {number(one['mean'])}, estimates from "
            f"{interval(one['least'], one['greatest'])}"
        )
    if stop := quantity.early_stop:
        yield f"stopped early, as {stop['reason']}"
        if stop["not_needed"]:
            yield f"not needed: {', '.join(stop['not_needed'])}"
    if (moved := quantity.diagnostics.get("convergence")) and moved["spread_ratio"] is not None:
        yield f"the spread ended at {number(moved['spread_ratio'], 2)} times that of round 1"
    if shares := quantity.diagnostics.get("variance_shares"):
        rest = (
            "persona and noise"
            if shares["persona"] is None
            else f"persona {percent(shares['persona'])}, noise"
        )
        yield (
            f"variance: model {percent(shares['model'])} "
            f"({percent(shares['model_by_chance'])} by chance), {rest} {percent(shares['rest'])}"
        )
    if quantity.people_estimate is not None:
        yield (
            f"people {number(quantity.people_estimate)}, models {number(quantity.models_estimate)}"
        )
    if fit := quantity.fit:
        best = distribution(fit["family"], fit["parameters"])
        yield f"best fit: {best}, misfit {number(fit['misfit'], 2)}"


def _print_objections(disputed: Sequence["QuantityResult"]) -> None:
    for quantity in sorted(disputed, key=lambda q: -q.objections)[:_MOST_DETAILED]:
        say(f"\n{count(quantity.objections, 'objection')} to {quantity.quantity}", "bold")
        said = grouped((text, seat) for seat, text in quantity.objection_texts.items())
        for text, seats in islice(said.items(), _MOST_NAMED):
            say(f"  {', '.join(seats)}: {' '.join(text.split())}")
    if others := disputed[_MOST_DETAILED:]:
        more = count(len(others), "more question")
        say(f"\nExperts object to {more}. The view judgements has every objection.")


def _print_cooke(panel: str | None, report: dict[str, Any]) -> None:
    title = f"Cooke's scores: {panel}" if panel else "Cooke's scores"
    scores = report["experts"] | {
        "weighted panel": report["decision_maker"],
        "weighted panel, leave-one-out": report["leave_one_out"]["weighted"],
        "equal weights": report["leave_one_out"]["equal"],
    }
    say()
    print_table(
        [title, "calibration", "information"],
        [[who, number(s["calibration"]), number(s["information"])] for who, s in scores.items()],
        right=["calibration", "information"],
    )


def print_run(result: "RunResult") -> None:
    quantities = result.quantities
    is_telling = {
        "unit": any(quantity.unit != PROBABILITY for quantity in quantities),
        "panel": any(quantity.panel for quantity in quantities),
    }
    headers = ["quantity", "status", "estimate", "uncertainty", "disagreement", "experts", "unit"]
    print_table(
        [*headers, "panel"],
        (
            [
                q.quantity,
                q.status,
                number(q.estimate),
                interval(q.p05, q.p95),
                interval(q.ci_low, q.ci_high),
                str(q.n_experts) if q.n_experts else "",
                q.unit,
                q.panel or "",
            ]
            for q in quantities
        ),
        right=["estimate", "experts"],
        omit=[column for column, tells in is_telling.items() if not tells],
    )
    say(f"\nuncertainty:  {UNCERTAINTY}", "dim")
    say(f"disagreement: {DISAGREEMENT}", "dim")
    # The rounds of one that waits are those of its last result, and not of this run.
    ended = [q for q in quantities if q.rounds and q.status != "waiting"]
    detailed = [q for q in ended if q.changed or len(quantities) <= _MOST_DETAILED]
    for quantity in detailed[:_MOST_DETAILED]:
        say(f"\n{quantity.quantity}", "bold")
        for line in _details(quantity):
            say(f"  {line}")
    _print_objections([q for q in quantities if q.objections])
    scored = {q.panel: report for q in quantities if (report := q.diagnostics.get("cooke"))}
    for panel, report in scored.items():
        _print_cooke(panel, report)
    for q in quantities:
        if q.override and q.override["status"] in ("holds", "evidence_changed"):
            say(
                f"\n{q.quantity} is overridden by {q.override['by']} until "
                f"{q.override['expires']}: {number(q.estimate)} in place of the panel's "
                f"{number(q.panel_estimate)}. Reason: {q.override['reason']}"
            )
    if early := sum(q.early_stop is not None for q in quantities):
        panels = count(sum(bool(q.asked) for q in quantities), "panel")
        say(f"\n{early:,} of {panels} stopped early, as their experts agreed.")
    say(f"\n{count(result.calls, 'call')}, cost {dollars(result.cost_usd)}.")


def report_problems(result: "RunResult") -> None:
    """Warnings, waits and failures, on standard error."""
    quantities = result.quantities
    notes = ((q.quantity, c) for q in quantities for c in map(Caution, q.warning_kinds, q.warnings))
    warn(summarised((name, c) for name, c in notes if c.text not in result.warnings))
    warn(result.warnings)
    if waiting := [(q.quantity, q.reason) for q in quantities if q.status == "waiting"]:
        for line in _note_lines(waiting):
            tell(f"waiting: {line}")
        tell("Write their forms with: delphi export STUDY --forms DIR (or --questionnaire)")
    report_failures((q.quantity, q.reason) for q in quantities if q.status == "failed")


def show_forecast(forecast: "Forecast", as_json: bool, price_hint: str = STUDY_PRICE_HINT) -> None:
    if as_json:
        print_json(forecast)
    else:
        _print_forecast(forecast, price_hint)
    warn(forecast.warnings)


def _print_forecast(forecast: "Forecast", price_hint: str) -> None:
    asked = count(len(forecast.quantities), "elicitation")
    say(f"{count(forecast.calls, 'call')} to make, for {asked}.")
    if not forecast.calls:
        return
    if forecast.calls_likely < forecast.calls:
        say(f"Panels may stop early, so about {forecast.calls_likely:,} are likely.")
    say(f"About {forecast.input_tokens:,} input and {forecast.output_tokens:,} output tokens.")
    if forecast.cost_likely is None:
        say(f"The cost is unknown. {price_hint}")
        return
    say(
        f"Cost about {dollars(forecast.cost_likely)}: from {dollars(forecast.cost_low)} to "
        f"{dollars(forecast.cost_high)}, before any re-ask."
    )
    for each in forecast.roles:
        say(f"  {each.role}: {count(each.calls, 'call')}, about {dollars(each.cost_likely)}")
    if forecast.worst_call:
        enough = dollars(1.5 * forecast.cost_likely + forecast.worst_call)
        worst = dollars(forecast.worst_call)
        say(f"A budget of {enough} should do: half as much again, and {worst} for the worst call.")
