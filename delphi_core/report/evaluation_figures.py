"""The figures of evaluations: the paper's three, recall and reliability."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from delphi_core.evaluation.alignment import Alignment
from delphi_core.evaluation.calibration import Calibration, Prediction
from delphi_core.evaluation.experiments import Evaluation
from delphi_core.evaluation.metrics import PANEL
from delphi_core.evaluation.personas import PersonaAblation
from delphi_core.evaluation.recall import Recall
from delphi_core.evaluation.scores import MethodScore, error_scale
from delphi_core.evaluation.sensitivity import Sensitivity
from delphi_core.formatting import PROBABILITY, correlation, number
from delphi_core.grouping import grouped
from delphi_core.providers.model import Model
from delphi_core.report.figure_files import save_figures
from delphi_core.report.figure_style import BLUE, COLOURS, GREY, wrapped


def write_figure(result: Evaluation, folder: Path, subjects: Sequence[str]) -> Path | None:
    """Write a PNG named after `subjects` and the models. Baselines alone have no figure."""
    if isinstance(result, Alignment | PersonaAblation):
        figure = alignment_figure(result)
    elif not result.models:
        return None
    elif isinstance(result, Calibration):
        figure = calibration_figure(result)
    elif isinstance(result, Recall):
        figure = recall_figure(result)
    else:
        figure = sensitivity_figure(result)
    name = "-".join([*subjects, *(model.rpartition("/")[2] for model in result.models)])
    (path,) = save_figures([(name, figure)], folder, [*map(Model, result.models)], named=True)
    return path


def calibration_figure(result: Calibration) -> Figure:
    """Predicted against actual, with each estimate's 90% interval."""
    scores = [score for score in result.results if score.method == PANEL]
    figure, plots = _plots(len(scores), "Estimates and 90% intervals against known values")
    for axes, score in zip(plots, scores, strict=False):
        points = [item for item in result.predictions if item.benchmark == score.benchmark]
        summary = f"r = {correlation(score.pearson)}, MAE {number(score.mae)} {score.unit}, "
        _title(axes, score.benchmark, (summary if score.mae is not None else "") + _counts(score))
        if not points:
            _notice(axes, "No estimates")
        elif score.unit is None:
            _notice(axes, "Different units share no axis")
        else:
            _scatter(axes, points)
    return figure


def recall_figure(result: Recall) -> Figure:
    """Remembered values lie on the diagonal."""
    figure, plots = _plots(len(result.results), "Answers with nothing shown, against known values")
    for axes, score in zip(plots, result.results, strict=False):
        _title(axes, score.benchmark, f"{score.recalled} of {score.n} recalled")
        if points := [item for item in result.predictions if item.benchmark == score.benchmark]:
            _scatter(axes, points)
        else:
            _notice(axes, "No estimates")
    return figure


def reliability_figure(bands: Sequence[Mapping[str, Any]]) -> Figure:
    """How often events happened, against the probability given. `bands` are as in the JSON."""
    figure, (axes,) = _plots(1, "Did events happen as often as estimated?")
    axes.plot((0, 100), (0, 100), color=GREY, linestyle="--", linewidth=0.8)
    for band in bands:
        point = 100 * band["forecast"], 100 * band["observed"]
        _whisker(axes, point[0], band["observed_low"], band["observed_high"], 100)
        axes.scatter(*point, s=36, color=BLUE, zorder=3)
        axes.annotate(f"{band['n']:,}", point, (5, 4), textcoords="offset points", fontsize=9)
    # Most risks are rare, and would crowd into one corner.
    right = min(100, 125 * max(band["high"] for band in bands))
    top = max(right, *(100 * band["observed_high"] for band in bands))
    axes.set(xlim=(-0.03 * right, 1.05 * right), ylim=(-0.03 * top, 1.05 * top))
    axes.set(xlabel="Estimated probability (%)", ylabel="Share that happened (%)")
    _title(axes, "Labels count the events. Bars are 95% intervals.")
    return figure


def sensitivity_figure(result: Sensitivity) -> Figure:
    """Pearson's r under each condition, with its 95% interval."""
    benchmarks = grouped((s.benchmark, s) for s in result.results if s.method == PANEL)
    figure, plots = _plots(len(benchmarks), "Correlation with known values, and its 95% interval")
    for axes, (benchmark, own) in zip(plots, benchmarks.items(), strict=False):
        for place, score in enumerate(own):
            if score.pearson is None:
                axes.text(place, 0.05, "undefined", ha="center", color=GREY, fontsize=9)
                continue
            axes.bar(place, score.pearson, 0.6, color=COLOURS[0], alpha=0.75)
            _whisker(axes, place, score.pearson_low, score.pearson_high)
        labels = [f"{score.condition}\n{_counts(score)}".replace(", ", "\n") for score in own]
        axes.set_xticks(range(len(own)), labels)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlim=(-0.6, len(own) - 0.4), ylim=(-1.05, 1.05), ylabel="Pearson's r")
        axes.set_xlabel("Information shown")
        _title(axes, benchmark)
    return figure


def alignment_figure(result: Alignment | PersonaAblation) -> Figure:
    """Each panel's mean by question, with its uncertainty and its members' disagreement."""
    questions = list(dict.fromkeys(item.quantity for item in result.estimates))
    panels = list(dict.fromkeys(item.panel for item in result.estimates))
    figure, (axes,) = _plots(1, "Panel means")
    figure.set_figwidth(max(8.0, 1.2 * len(questions) + 2))
    _title(axes, result.benchmark, "Black: 90% uncertainty. Grey: disagreement among panelists.")
    if not panels:
        _notice(axes, "No estimates")
        return figure
    scale, width = error_scale(result.unit), 0.8 / len(panels)
    handles = []
    for index, panel in enumerate(panels):
        own = {item.quantity: item for item in result.estimates if item.panel == panel}
        offset = (index + 0.5) * width - 0.4
        places = [questions.index(question) + offset for question in own]
        heights = [item.estimate * scale for item in own.values()]
        handles.append(axes.bar(places, heights, width, color=_colour(index)))
        for place, item in zip(places, own.values(), strict=True):
            _whisker(axes, place - width / 5, item.p05, item.p95, scale)
            _whisker(axes, place + width / 5, item.ci_low, item.ci_high, scale, "#999999")
        for place, question in enumerate(questions):
            if question not in own:
                axes.text(place + offset, 0, " failed", rotation=90, ha="center", va="bottom")
    labels = [wrapped(question, 14, lines=3) for question in questions]
    axes.set_xticks(range(len(questions)), labels, parse_math=False)
    axes.set_xlim(-0.5, len(questions) - 0.5)
    axes.set_ylabel(f"Estimate ({_axis_unit(result.unit)})", parse_math=False)
    _legend(axes, handles, panels, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _scatter(axes: Axes, points: Sequence[Prediction]) -> None:
    scale, unit = error_scale(points[0].unit), _axis_unit(points[0].unit)
    by_task = grouped((point.task, point) for point in points)
    # More tasks than colours could not be told apart.
    series = by_task if len(by_task) <= len(COLOURS) else {"": list(points)}
    handles = []
    for index, own in enumerate(series.values()):
        actual = [point.actual * scale for point in own]
        lows, highs = [p.p05 * scale for p in own], [p.p95 * scale for p in own]
        axes.vlines(actual, lows, highs, color=_colour(index), alpha=0.35, linewidth=1)
        estimates = [point.estimate * scale for point in own]
        handles.append(axes.scatter(actual, estimates, s=22, color=_colour(index), zorder=3))
    ends = (*axes.get_xlim(), *axes.get_ylim())
    limits = (min(ends), max(ends))
    axes.plot(limits, limits, color=GREY, linestyle="--", linewidth=0.8)
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.set_xlabel(f"Actual ({unit})", parse_math=False)
    axes.set_ylabel(f"Predicted ({unit})", parse_math=False)
    if len(series) > 1:
        _legend(axes, handles, list(series), loc="best")


def _plots(columns: int, title: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(5.6, 4.4 * columns), 5.4), layout="constrained")
    figure.suptitle(title)
    plots = [figure.add_subplot(1, columns, column + 1) for column in range(columns)]
    for axes in plots:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, plots


def _title(axes: Axes, *lines: str) -> None:
    axes.set_title("\n".join(wrapped(line, 52) for line in lines), fontsize=10, parse_math=False)


def _notice(axes: Axes, text: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", color=GREY, transform=axes.transAxes)


def _legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str], **place: Any) -> None:
    legend = axes.legend(handles, [wrapped(label, 20) for label in labels], fontsize=9, **place)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _whisker(
    axes: Axes,
    place: float,
    low: float | None,
    high: float | None,
    scale: float = 1.0,
    colour: str = "black",
) -> None:
    if low is not None and high is not None:
        ends = [low * scale, high * scale]
        axes.plot([place, place], ends, "_-", color=colour, linewidth=1, markersize=6)


def _counts(score: MethodScore) -> str:
    return f"n = {score.n}" + (f", {score.failed} failed" if score.failed else "")


def _axis_unit(unit: str) -> str:
    return "%" if unit == PROBABILITY else wrapped(unit, 30)


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]
