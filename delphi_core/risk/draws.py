"""Draws a model, and finds the mean of each output and option.

The mean of plain draws misses an event that is too rare to be drawn. So events are also averaged
out exactly, and those that cannot be are drawn by importance sampling. A study with a headline
always takes these careful means, which its rows' parts need. Any other keeps the plain mean, which
a seed has always given, unless the careful one shows it to be off or rough.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from delphi_core.errors import BadInput
from delphi_core.formatting import percent
from delphi_core.risk.graph import Graph
from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.means import SampledMean, falls_short
from delphi_core.risk.risk_model import RiskModel
from delphi_core.risk.sampling import Sampler
from delphi_core.risk.simulation import Simulation
from delphi_core.risk.tilting import tilt, weighted
from delphi_core.risk.unseen import FEW_HITS, Doubt, coincidences, doubts
from delphi_core.stats.distribution import Floats
from delphi_core.study.risk_section import MIN_DRAWS

MAX_OVERFULL_SHARE = 0.01


@dataclass(frozen=True)
class Drawn:
    """An output or an option: its draws, the mean to report, and the careful mean."""

    values: Floats
    mean: SampledMean
    careful: SampledMean
    # Whether the plain draws miss events that matter to the mean.
    has_rare_events: bool
    # The step for which `Doubt.shifts` speaks.
    averaged: int


@dataclass(frozen=True)
class ModelDraws:
    model: RiskModel
    inputs: Mapping[str, RiskInput]
    # The model's, with the steps of the careful means.
    graph: Graph
    sampler: Sampler
    pilot: Simulation
    outputs: dict[str, Drawn]
    options: dict[str, Drawn]
    # The mean of each of `model.parts`.
    part_means: list[float]
    doubts: list[Doubt]
    warnings: list[str]

    @property
    def values(self) -> dict[str, Floats]:
        return {name: each.values for name, each in self.outputs.items()}

    @property
    def means(self) -> dict[str, SampledMean]:
        return {name: each.mean for name, each in self.outputs.items()}


def draw(model: RiskModel, inputs: Mapping[str, RiskInput]) -> ModelDraws:
    """Raises the error that any draw would. Two sets of inputs get the same random numbers."""
    sampler, graph, averaged = model.sampler(inputs), model.graph.fork(), model.averaged
    warnings = check_shared_rows(model, sampler)
    written = [*model.outputs.values(), *model.options.values()]
    kept = list(dict.fromkeys([*written, *(averaged[step] for step in written)]))
    parts = [averaged[step] for step in model.parts.values()]
    pilot = Simulation(graph, sampler)
    values, part_means = pilot.run_with_means(kept, parts)
    means = {step: SampledMean(step, each) for step, each in zip(kept, values, strict=True)}
    tilter = _Tilter(graph, sampler, pilot)

    def tilted(steps: Iterable[int]) -> list[SampledMean]:
        return tilter.means([means[averaged[step]] for step in steps], {})[0]

    def chosen(steps: Sequence[int], better: Sequence[SampledMean]) -> list[Drawn]:
        plain, careful = [means[step] for step in steps], [means[averaged[step]] for step in steps]
        careful = list(better) if falls_short(careful, better) else careful
        reported = careful if model.headline or falls_short(plain, careful) else plain
        return [
            Drawn(one.terms, mean, other, falls_short([one], [other]), averaged[one.step])
            for one, mean, other in zip(plain, reported, careful, strict=True)
        ]

    # Each group has weights of its own, so that no other output disturbs the headline's mean.
    others = {name: step for name, step in model.outputs.items() if name != model.headline}
    outputs = {
        name: chosen([step], [better])[0]
        for (name, step), better in zip(others.items(), tilted(others.values()), strict=True)
    }
    if model.headline:
        step = model.outputs[model.headline]
        better, better_parts = tilter.means(
            [means[averaged[step]]], dict(zip(parts, part_means, strict=True))
        )
        (outputs[model.headline],) = chosen([step], better)
        if outputs[model.headline].mean.step != averaged[step]:
            part_means = better_parts
    steps = list(model.options.values())
    options = chosen(steps, tilted(steps)) if steps else []
    targets, count = [averaged[step] for step in written], model.section.draws

    def small_sampler(stretch: float) -> Sampler:
        return model.sampler(inputs, draws=MIN_DRAWS, stretch=stretch)

    return ModelDraws(
        model=model,
        inputs=inputs,
        graph=graph,
        sampler=sampler,
        pilot=pilot,
        outputs={name: outputs[name] for name in model.outputs},
        options=dict(zip(model.options, options, strict=True)),
        part_means=part_means,
        doubts=[
            *doubts(graph, targets, pilot, tilter.settled, count, small_sampler),
            *coincidences(graph, targets, pilot, tilter.rates, count, small_sampler),
        ],
        warnings=warnings,
    )


class _Tilter:
    """Finds means by importance sampling, and notes what it has shown often enough."""

    def __init__(self, graph: Graph, sampler: Sampler, pilot: Simulation) -> None:
        self._graph, self._sampler, self._pilot = graph, sampler, pilot
        self.settled = set[int]()
        # How often each event was drawn, in the run that drew it least.
        self.rates: dict[int, float] = {}

    def means(
        self, means: list[SampledMean], parts: Mapping[int, float]
    ) -> tuple[list[SampledMean], list[float]]:
        """Takes and gives the means of some steps and of their parts."""
        graph = self._graph
        found = tilt(graph, [*(each.step for each in means), *parts], self._pilot)
        if found is None:
            return means, list(parts.values())
        twins, weight = found
        centres = [*((each.step, each.value) for each in means), *parts.items()]
        steps = [weighted(graph, twins.get(step, step), weight, at) for step, at in centres]
        run = Simulation(graph, self._sampler)
        try:
            values, part_means = run.run_with_means(steps[: len(means)], steps[len(means) :])
        except BadInput as error:
            raise BadInput(f"{error} That is with rare events made more frequent.") from None
        self.settled |= {step for step, twin in twins.items() if run.rarer_side(twin) >= FEW_HITS}
        for step, twin in twins.items():
            if run.trials(twin):
                self.rates[step] = min(self.rates.get(step, 1), run.hits(twin) / run.trials(twin))
        return list(map(SampledMean, steps, values)), part_means


def check_shared_rows(model: RiskModel, sampler: Sampler) -> list[str]:
    """Cells of one row are elicited apart, so their far tails may sum to more than one."""
    warnings = []
    for row in model.shared_rows:
        totals = np.sum([sampler.values(name, sampler.rows) for name in row], axis=0)
        if share := float(np.mean(totals > 1 + 1e-12)):
            cause = f"{' + '.join(row)} is over 1 in {percent(share)} of the draws"
            if share > MAX_OVERFULL_SHARE:
                raise BadInput(f"risk.cells: {cause}, though they fill one row.")
            warnings.append(f"{cause}; there the row is scaled down to 1.")
    return warnings
