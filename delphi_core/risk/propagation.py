"""Carries estimates through a risk model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from delphi_core.errors import BadInput
from delphi_core.formatting import percent
from delphi_core.risk.information import partial_information, perfect_information
from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.outputs import standard_error, summarise
from delphi_core.risk.ranking import rank_inputs
from delphi_core.risk.risk_model import RiskModel
from delphi_core.risk.risk_result import Decision, EventImportance, Label, Output, RiskResult
from delphi_core.risk.sampling import Sampler
from delphi_core.risk.simulation import Simulation
from delphi_core.stats.distribution import Floats
from delphi_core.study.risk_section import ExpertPick

MAX_OVERFULL_SHARE = 0.01
_ROUGH_MEAN = 0.05


def simulate(model: RiskModel, inputs: Mapping[str, RiskInput]) -> dict[str, Floats]:
    """Every output's draws. Two sets of inputs get the same random numbers, draw by draw."""
    sampler = _sampler(model, inputs, model.section.experts)
    _check_shared_rows(model, sampler)
    values = Simulation(model.graph, sampler).run(list(model.outputs.values()))
    return dict(zip(model.outputs, values, strict=True))


def check_draws(model: RiskModel, inputs: Mapping[str, RiskInput]) -> None:
    """Raise the error that any draw of an output or an option would."""
    sampler = _sampler(model, inputs, model.section.experts)
    _check_shared_rows(model, sampler)
    Simulation(model.graph, sampler).run([*model.outputs.values(), *model.options.values()])


def propagate(model: RiskModel, inputs: Mapping[str, RiskInput]) -> RiskResult:
    """`inputs` needs an entry for each of `model.quantities`."""
    section, graph = model.section, model.graph
    sampler = _sampler(model, inputs, section.experts)
    warnings = _check_shared_rows(model, sampler)
    steps = list(model.outputs.values())
    outputs = [
        summarise(name, values, _label(model, model.outputs[name]))
        for name, values in zip(model.outputs, Simulation(graph, sampler).run(steps), strict=True)
    ]
    decision = _decide(model, sampler) if model.options else None
    # With one expert for a whole draw, an input would get credit for what that expert says about
    # the others. Shares and values of single inputs therefore come from independent picks.
    independent = _sampler(model, inputs, "per_input")
    try:
        if model.quantities:
            rankings = rank_inputs(graph, steps, independent, model.roots)
            outputs = [replace(o, ranking=r) for o, r in zip(outputs, rankings, strict=True)]
        if decision is not None:
            evppi = partial_information(graph, model.expected_losses, independent, model.roots)
            decision = replace(decision, evppi=evppi)
    except BadInput as error:
        warnings.append(f"Single inputs cannot be judged with experts picked per input. {error}")
    return RiskResult(
        outputs=tuple(outputs),
        decision=decision,
        importance=_importance(model, sampler),
        observed=dict(section.observe),
        mission_time=model.tree.mission_time if model.tree else None,
        draws=section.draws,
        seed=section.seed,
        experts=section.experts,
        warnings=(*warnings, *_precision_warnings(outputs, decision)),
    )


def _sampler(model: RiskModel, inputs: Mapping[str, RiskInput], experts: ExpertPick) -> Sampler:
    missing = [
        name
        for name in model.quantities
        if not any(member.weight > 0 for member in inputs.get(name, {}).values())
    ]
    if missing:
        raise BadInput(f"risk: there is no estimate for {', '.join(missing)}.")
    return Sampler(
        inputs, model.roots, experts, model.section.seed, model.section.draws, model.panels
    )


def _label(model: RiskModel, step: int) -> Label:
    if model.graph.steps[step].chance:
        return "outcomes, with chance events"
    return "uncertainty in the expected value" if model.graph.inputs_of([step]) else "exact"


def _decide(model: RiskModel, sampler: Sampler) -> Decision:
    losses = Simulation(model.graph, sampler).run(list(model.options.values()))
    options = tuple(
        summarise(name, values, _label(model, step))
        for (name, step), values in zip(model.options.items(), losses, strict=True)
    )
    best, second = np.argsort([option.mean for option in options], kind="stable")[:2]
    return Decision(
        best=options[best].name,
        options=options,
        margin=options[second].mean - options[best].mean,
        margin_mc_error=standard_error(losses[second] - losses[best]),
        evpi=perfect_information(model.graph, model.expected_losses, sampler),
        evppi=(),
    )


def _importance(model: RiskModel, sampler: Sampler) -> tuple[EventImportance, ...]:
    if model.tree is None:
        return ()
    return model.tree.importance(lambda name: sampler.values(name, sampler.rows))


def _check_shared_rows(model: RiskModel, sampler: Sampler) -> list[str]:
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


def _precision_warnings(outputs: list[Output], decision: Decision | None) -> list[str]:
    warnings = [
        f"The mean of {output.name} is rough: its Monte Carlo error is over "
        f"{percent(_ROUGH_MEAN)} of it. Raise risk.draws."
        for output in outputs
        if output.mc_error > _ROUGH_MEAN * abs(output.mean)
    ]
    warnings += [
        f"{output.name} was {output.mean:g} in every draw; a rarer outcome may have been missed."
        for output in outputs
        if output.label == "outcomes, with chance events" and not output.exceedance
    ]
    if decision is not None and decision.margin <= 1.96 * decision.margin_mc_error:
        warnings.append(f"{decision.best} and the next best option are too close to tell apart.")
    return warnings
