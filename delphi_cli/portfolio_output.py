"""What `delphi risk` says of the headline: its size, the appetite, its rows and its change."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from delphi_cli.terminal import print_table, say
from delphi_core.formatting import MISSING, count, moment, percent, rounded, to_error, with_error

if TYPE_CHECKING:
    from delphi_core.risk.risk_result import AppetiteCheck, Contribution, Headline, RiskResult

_MOST_LISTED = 10
_VERDICTS = {True: "within appetite", False: "outside appetite", None: "too few draws to tell"}


def print_portfolio(result: "RiskResult") -> None:
    headline = result.headline
    unit = f" {headline.unit}" if headline and headline.unit else ""
    if headline:
        mean = with_error(headline.mean, headline.mc_error)
        say(f"{headline.output} has a mean of {mean}{unit}.", "bold")
        tail = "unknown" if headline.tail_mean is None else rounded(headline.tail_mean) + unit
        say(f"In the worst 5% of the draws, its mean is {tail}.\n")
    if result.appetite:
        _print_appetite(result.appetite, unit)
    if headline and headline.is_sum_over_rows:
        _print_contributions(headline, result.contributions)
    elif headline:
        say(f"{headline.output} is no sum over rows, so it has no contributions by row.\n")
    if headline and result.since:
        _print_changes(result, headline, unit)


def _print_appetite(checks: Sequence["AppetiteCheck"], unit: str) -> None:
    loss = f"{checks[0].loss:,.15g}{unit}"
    say(f"Appetite: at most a {percent(checks[0].chance)} chance of losing over {loss}", "bold")
    print_table(
        ["for", "chance", "verdict"],
        (
            [
                f"option {each.name}" if each.of == "option" else each.name,
                f"{to_error(100 * each.probability, 100 * each.mc_error)}%",
                _VERDICTS[each.met],
            ]
            for each in checks
        ),
        right=["chance"],
    )
    say("")


def _print_contributions(headline: "Headline", rows: Sequence["Contribution"]) -> None:
    def cells(name: str, some: Sequence["Contribution"]) -> list[str]:
        mean, tail = sum(each.mean for each in some), sum(each.tail_mean or 0 for each in some)
        return [name, *_with_share(mean, headline.mean), *_with_share(tail, headline.tail_mean)]

    lines = [cells(each.row, [each]) for each in rows[:_MOST_LISTED]]
    if rest := rows[_MOST_LISTED:]:
        lines.append(cells(f"{len(rest):,} more (--json has all)", rest))
    say(f"Each row's part of {headline.output}", "bold")
    numbers = ["mean", "share", "in the worst 5%", "share"]
    print_table(["row", *numbers], lines, right=numbers)
    say("")


def _with_share(part: float, whole: float | None) -> list[str]:
    if whole is None:
        return [MISSING, MISSING]
    return [rounded(part), percent(part / whole, 2) if whole else MISSING]


def _print_changes(result: "RiskResult", headline: "Headline", unit: str) -> None:
    assert result.since
    when, changes = moment(result.since.recorded_at), result.changes
    if not changes:
        say(f"Nothing behind {headline.output} has changed since the run of {when}.\n")
        return
    before = to_error(result.since.mean, headline.mc_error)
    say(f"What changed since the run of {when}, when the mean was {before}{unit}", "bold")
    lines = [(each.cause, each.amount) for each in changes[:_MOST_LISTED]]
    if rest := changes[_MOST_LISTED:]:
        more = f"{count(len(rest), 'smaller cause')} (--json has all)"
        lines.append((more, sum(each.amount for each in rest)))
    lines.append(("in all", headline.mean - result.since.mean))
    print_table(
        ["cause", "change"],
        ([cause, f"{'+' if amount > 0 else ''}{rounded(amount)}"] for cause, amount in lines),
        right=["change"],
    )
    say("")
