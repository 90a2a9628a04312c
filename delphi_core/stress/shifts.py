"""Reads a stress test's results: effects on estimates, and on the risk model's outputs."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

import numpy as np

from delphi_core.risk.draws import draw
from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.risk_model import RiskModel
from delphi_core.stats.effects import Effect, quantity_effects
from delphi_core.stress.arms import Comparison, Question
from delphi_core.stress.design import StressPlan


@dataclass(frozen=True)
class OutputShift:
    """Averages over the replicates in which every affected input has a result."""

    change: str
    output: str
    replicates: int
    baseline: float
    shift: float
    # The standard deviation of the output's mean from one panel run to the next.
    noise: float | None
    baseline_p95: float
    shift_p95: float
    # Student's test of the shift in the mean, with no correction. None if there is no noise.
    p_value: float | None
    # For the headline, the chance of a loss over `appetite.loss`, without and with the change.
    baseline_over_appetite: float | None
    over_appetite: float | None


def stress_effects(
    plan: StressPlan, estimates: Mapping[Question, Mapping[int, float]]
) -> list[Effect]:
    """`estimates` holds each question's estimate by replicate. Failed runs are left out."""
    effects = []
    for quantity, group in groupby(plan.comparisons, attrgetter("quantity")):
        comparisons = list(group)
        pairs = {each.change: (each.control, each.changed) for each in comparisons}
        arms = {
            arm: list(estimates.get(arm, {}).values()) for pair in pairs.values() for arm in pair
        }
        expected = {each.change: each.expect for each in comparisons if each.expect}
        effects += quantity_effects(quantity, arms, pairs, expected)
    return effects


def scenario_shifts(
    comparisons: Sequence[Comparison],
    model: RiskModel,
    inputs: Mapping[str, RiskInput],
    results: Mapping[Question, Mapping[int, RiskInput]],
) -> list[OutputShift]:
    """How one scenario's comparisons move each output; no rows if no replicate is complete.

    `inputs` are the study's own, for what the scenario leaves alone; `results` are the arms'.
    """
    controls = {each.quantity: results.get(each.control, {}) for each in comparisons}
    changed = {each.quantity: results.get(each.changed, {}) for each in comparisons}
    complete = sorted(set.intersection(*map(set, [*controls.values(), *changed.values()])))
    if not complete:
        return []
    before = _replicated(model, inputs, controls, complete)
    after = _replicated(model, inputs, changed, complete)
    change = comparisons[0].change
    return [_shift(change, name, before[name], after[name]) for name in model.outputs]


@dataclass(frozen=True)
class _OutputByRun:
    means: list[float] = field(default_factory=list)
    p95s: list[float] = field(default_factory=list)
    over_appetite: list[float] = field(default_factory=list)


def _replicated(
    model: RiskModel,
    inputs: Mapping[str, RiskInput],
    arm: Mapping[str, Mapping[int, RiskInput]],
    replicates: Sequence[int],
) -> dict[str, _OutputByRun]:
    runs = {name: _OutputByRun() for name in model.outputs}
    headline, appetite = model.section.headline, model.section.appetite
    for n in replicates:
        replaced = {**inputs, **{quantity: results[n] for quantity, results in arm.items()}}
        drawn = draw(model, replaced)
        for name, run in runs.items():
            values = drawn.values[name]
            run.means.append(drawn.means[name].value)
            run.p95s.append(float(np.quantile(values, 0.95, method="inverted_cdf")))
            if appetite and headline and name == headline.output:
                run.over_appetite.append(float(np.mean(values > appetite.loss)))
    return runs


def _shift(change: str, output: str, before: _OutputByRun, after: _OutputByRun) -> OutputShift:
    baseline, baseline_p95 = statistics.fmean(before.means), statistics.fmean(before.p95s)
    arms = {"before": before.means, "after": after.means}
    (effect,) = quantity_effects(output, arms, {change: ("before", "after")})
    old, new = (
        statistics.fmean(s.over_appetite) if s.over_appetite else None for s in (before, after)
    )
    return OutputShift(
        change=change,
        output=output,
        replicates=len(before.means),
        baseline=baseline,
        shift=statistics.fmean(after.means) - baseline,
        noise=effect.noise,
        baseline_p95=baseline_p95,
        shift_p95=statistics.fmean(after.p95s) - baseline_p95,
        p_value=effect.p_value,
        baseline_over_appetite=old,
        over_appetite=new,
    )
