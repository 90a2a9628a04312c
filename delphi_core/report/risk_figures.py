"""Figures for a risk model and a stress test."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from delphi_core.formatting import count, number, percent, rounded, to_error
from delphi_core.grouping import grouped
from delphi_core.report.figure_style import BLUE, GREY, PALE, RED, wrapped
from delphi_core.risk.risk_result import AppetiteCheck, Exceedance, Output, RiskResult
from delphi_core.stats.effects import Effect

MAX_BARS = 15
MAX_PANELS = 12
MAX_OUTPUTS = 20
MAX_OPTIONS = 8
_VERDICT_COLOURS = {"load-bearing": BLUE, "wrong direction": RED}


def risk_figures(result: RiskResult) -> Iterator[tuple[str, Figure]]:
    """Each figure with a name. Of many outputs the last are drawn, as they build on the first."""
    headline, appetite = result.headline_output, next(iter(result.appetite), None)
    unit = result.headline.unit if result.headline else ""
    varying = sorted((one for one in result.outputs if one.exceedance), key=lambda o: o is headline)
    for output in varying[-MAX_OUTPUTS:]:
        marks = (unit, appetite) if output is headline else ("", None)
        yield f"exceedance-{output.name}", exceedance_figure([output], *marks)
        if output.ranking:
            yield f"ranking-{output.name}", ranking_figure(output)
    if result.decision and any(option.exceedance for option in result.decision.options):
        best_first = sorted(result.decision.options, key=lambda option: option.mean)
        yield "decision", exceedance_figure(best_first[:MAX_OPTIONS], unit, appetite)


def exceedance_figure(
    outputs: Sequence[Output], unit: str = "", appetite: AppetiteCheck | None = None
) -> Figure:
    """The probability of exceeding each value, for one output or several in the same unit."""
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    points = [point for output in outputs for point in output.exceedance]
    if appetite:
        points.append(Exceedance(appetite.loss, appetite.chance))
    values = [point.value for point in points]
    positive = [value for value in values if value > 0]
    logarithmic = bool(positive) and min(values) >= 0 and max(positive) > 30 * min(positive)
    least = min([0.1, *(point.probability for point in points if point.probability)])
    axes.set(xscale="log" if logarithmic else "linear", yscale="log", ylim=(least / 2, 1.2))
    lines = []
    for index, output in enumerate(outputs):
        curve = [(point.value, point.probability) for point in output.exceedance]
        if not curve:
            lines.append(axes.axvline(output.p50, color=f"C{index}"))
            continue
        # The curve falls from 1 at the least value, such as a premium that is paid for certain.
        curve.insert(0, (curve[0][0], 1))
        # Steps, since counts and deductibles make jumps that a sloping line would hide.
        lines += axes.step(*zip(*curve, strict=True), where="post", color=f"C{index}")
    if not logarithmic:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    _tidy(axes, numeric_y=True)
    axes.grid(color=PALE)
    subject = outputs[0].name if len(outputs) == 1 else "Loss"
    axes.set_xlabel(wrapped(f"{subject} ({unit})" if unit else subject, 80), parse_math=False)
    axes.set_ylabel("Probability of more than this")
    labels = "; ".join(dict.fromkeys(output.label for output in outputs))
    axes.set_title(wrapped(f"Exceedance: {labels}", 80), loc="left")
    names = [
        f"{wrapped(each.name, 40)}: mean {to_error(each.mean, each.mc_error)}, "
        f"95th percentile {rounded(each.p95)}"
        for each in outputs
    ]
    if appetite:
        lines.append(_draw_appetite(axes, appetite))
        names.append(
            f"Appetite: at most a {percent(appetite.chance)} chance of more than "
            f"{number(appetite.loss, 6)} {wrapped(unit, 30)}".rstrip()
        )
    for text in figure.legend(lines, names, loc="outside lower left", frameon=False).get_texts():
        text.set_parse_math(False)
    return figure


def _draw_appetite(axes: Axes, appetite: AppetiteCheck) -> Line2D:
    """A curve that enters the corner above and to the right of the point is outside appetite."""
    axes.plot(appetite.loss, appetite.chance, "o", color="black")
    right, top = axes.get_xlim()[1], axes.get_ylim()[1]
    axes.set_xlim(right=right)
    axes.fill_between([appetite.loss, right], appetite.chance, top, color=RED, alpha=0.08, lw=0)
    corner = ([appetite.loss, appetite.loss, right], [top, appetite.chance, appetite.chance])
    return axes.plot(*corner, "--", color="black", linewidth=1)[0]


def ranking_figure(output: Output) -> Figure:
    """Each input's share of an output's variance, with its 95% Monte Carlo interval."""
    shown = output.ranking[:MAX_BARS]
    labels = [entry.title for entry in shown]
    bars = [(entry.share, 1.96 * entry.mc_error, BLUE) for entry in shown]
    if rest := output.ranking[MAX_BARS:]:
        labels.append(count(len(rest), "other input"))
        bars.append((sum(entry.share for entry in rest), 0, GREY))
    figure = Figure(figsize=(7.5, 1.3 + 0.36 * max(len(bars), 2)), layout="constrained")
    axes = figure.subplots()
    for row, (share, error, colour) in enumerate(bars):
        bar = axes.barh(row, 100 * share, xerr=100 * error or None, color=colour, height=0.6)
        axes.bar_label(bar, [percent(share)], padding=4, fontsize=9)
    _tidy(axes)
    _name_rows(axes, labels)
    axes.set_xlim(0, 112 * max([0.01, *(share + error for share, error, _ in bars)]))
    # Not a bar: in a model of rare events, chance would dwarf every input.
    unexplained = round(max(1 - sum(entry.share for entry in output.ranking), 0), 3)
    chance = " and chance" if output.label == "outcomes, with chance events" else ""
    remainder = f"\nThe other {percent(unexplained)} is interactions{chance}"
    label = "Share of the variance (%)" + (remainder if unexplained else "")
    if any(entry.per_event for entry in shown):
        label += "\nAn input drawn per event may still matter: its spread counts as chance"
    axes.set_xlabel(label)
    figure.suptitle(wrapped(f"What {output.name} depends on", 70), parse_math=False)
    return figure


def effects_figure(effects: Sequence[Effect]) -> Figure:
    """A panel for each quantity: every change's shift, against the shifts too small to find."""
    by_quantity = grouped((effect.quantity, effect) for effect in effects)
    # If some must be left out, keep those with findings.
    ordered = sorted(by_quantity.values(), key=lambda group: not any(e.load_bearing for e in group))
    groups = ordered[:MAX_PANELS]
    heights = [min(len(group), MAX_BARS) + 0.5 for group in groups]
    figure = Figure(
        figsize=(7.5, 1.2 + 0.3 * sum(heights) + 0.6 * len(groups)), layout="constrained"
    )
    grid = figure.add_gridspec(max(len(groups), 1), height_ratios=heights or None)
    for row, group in enumerate(groups):
        _draw_effects(figure.add_subplot(grid[row]), group)
    left_out = (
        f" ({len(groups)} of {len(ordered):,} quantities)" if len(ordered) > len(groups) else ""
    )
    figure.suptitle(f"Shift in each estimate, in its own unit{left_out}")
    markers = {**_VERDICT_COLOURS, "no detectable effect": GREY}
    handles = [
        Line2D([], [], marker="o", ls="", color=c, label=name) for name, c in markers.items()
    ]
    band = Patch(color=PALE, label="too small to find reliably")
    figure.legend(
        handles=[*handles, band], loc="outside lower center", ncols=4, frameon=False, fontsize=9
    )
    return figure


def _draw_effects(axes: Axes, group: list[Effect]) -> None:
    shown = sorted(group, key=lambda effect: -abs(effect.shift or 0))[:MAX_BARS]
    labels = []
    for row, effect in enumerate(shown):
        if effect.detectable is not None:
            axes.barh(row, 2 * effect.detectable, left=-effect.detectable, color=PALE, height=0.6)
        if effect.shift is not None:
            colour = RED if effect.wrong_direction else _VERDICT_COLOURS.get(effect.verdict, GREY)
            hollow = effect.load_bearing is None
            axes.plot(effect.shift, row, "o", color=colour, fillstyle="none" if hollow else "full")
        untested = f" ({effect.verdict})" if effect.load_bearing is None else ""
        labels.append(effect.change + untested)
    axes.axvline(0, color=GREY, linewidth=0.8)
    reach = max(max(abs(effect.shift or 0), effect.detectable or 0) for effect in shown) or 1
    axes.set_xlim(-1.15 * reach, 1.15 * reach)
    axes.xaxis.set_major_locator(MaxNLocator(5, symmetric=True))
    _tidy(axes)
    _name_rows(axes, labels)
    left_out = (
        f", {len(shown)} largest of {len(group):,} changes" if len(group) > len(shown) else ""
    )
    title = f"{group[0].quantity}: baseline {number(group[0].baseline)}{left_out}"
    axes.set_title(wrapped(title, 60), loc="left", fontsize=10, parse_math=False)


def _tidy(axes: Axes, numeric_y: bool = False) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis) if numeric_y else (axes.xaxis,):
        axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
        axis.set_minor_formatter(NullFormatter())


def _name_rows(axes: Axes, labels: Sequence[str]) -> None:
    names = [wrapped(label, 38) for label in labels]
    axes.set_yticks(range(len(labels)), names, fontsize=9, parse_math=False)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
