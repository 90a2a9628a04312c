"""Carries estimates through a risk model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from delphi_core.errors import BadInput
from delphi_core.formatting import abridged, percent
from delphi_core.risk.appetite import check_appetite
from delphi_core.risk.draws import Drawn, ModelDraws, check_shared_rows, draw
from delphi_core.risk.headline import describe_headline
from delphi_core.risk.information import partial_information, perfect_information
from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.means import ROUGH, is_clear
from delphi_core.risk.outputs import summarise
from delphi_core.risk.ranking import rank_inputs
from delphi_core.risk.risk_model import RiskModel
from delphi_core.risk.risk_result import Decision, Label, Output, RiskResult
from delphi_core.risk.simulation import Simulation
from delphi_core.stats.distribution import Floats

# More inputs than this are ranked on fewer of the draws, in the time that so many would take.
_INPUTS_RANKED_IN_FULL = 200
_LEAST_DRAWS_RANKED = 10_000
_MOST_NAMED = 3


def simulate(model: RiskModel, inputs: Mapping[str, RiskInput]) -> dict[str, Floats]:
    """Every output's draws. Their plain mean misses rare events: `draw` gives the means."""
    sampler = model.sampler(inputs)
    check_shared_rows(model, sampler)
    values = Simulation(model.graph, sampler).run(list(model.outputs.values()))
    return dict(zip(model.outputs, values, strict=True))


def propagate(model: RiskModel, inputs: Mapping[str, RiskInput]) -> RiskResult:
    """`inputs` needs an entry for each of `model.quantities`."""
    return describe(draw(model, inputs))


def describe(draws: ModelDraws) -> RiskResult:
    model, section, sampler = draws.model, draws.model.section, draws.sampler
    outputs = [_output(draws, n, model.outputs[n], each) for n, each in draws.outputs.items()]
    decision, decision_warnings = _decide(draws) if model.options else (None, [])
    warnings = [*model.warnings, *draws.warnings]
    try:
        outputs, decision = _with_single_inputs(draws, outputs, decision)
    except BadInput as error:
        warnings.append(f"Single inputs cannot be judged with experts picked per input. {error}")
    doubtful = [each for each in (decision.options if decision else ()) if each.rare_events]
    warnings += _precision_warnings([*outputs, *doubtful])
    headline, contributions = describe_headline(draws)
    if headline and headline.tail_mean is None:
        warnings.append(
            f"The mean of the worst 5% of {headline.output} is not given, since it turns on events "
            "that the draws hardly ever show. Give each rare catastrophe a single bernoulli(p) of "
            "its own, outside sum_over."
        )
    appetite, appetite_warnings = check_appetite(draws)
    tree = model.tree
    return RiskResult(
        outputs=tuple(outputs),
        decision=decision,
        importance=tree.importance(lambda name: sampler.values(name, sampler.rows)) if tree else (),
        observed=dict(section.observe),
        mission_time=tree.mission_time if tree else None,
        draws=section.draws,
        seed=section.seed,
        experts=section.experts,
        warnings=(*warnings, *decision_warnings, *appetite_warnings),
        headline=headline,
        appetite=appetite,
        contributions=contributions,
        formulas=dict(section.outputs),
        option_formulas=dict(section.decision.options) if section.decision else {},
    )


def _output(draws: ModelDraws, name: str, step: int, drawn: Drawn) -> Output:
    mean = drawn.mean
    rare = (
        event
        for doubt in draws.doubts
        if abs(doubt.shifts[drawn.averaged]) > ROUGH * abs(mean.value)
        for event in doubt.events
    )
    return replace(
        summarise(name, drawn.values, _label(draws.model, step)),
        mean=mean.value,
        mc_error=mean.error,
        rare_events=tuple(rare),
        is_beyond_draws=drawn.has_rare_events,
    )


def _label(model: RiskModel, step: int) -> Label:
    if model.graph.steps[step].chance:
        return "outcomes, with chance events"
    return "uncertainty in the expected value" if model.graph.inputs_of([step]) else "exact"


def _decide(draws: ModelDraws) -> tuple[Decision, list[str]]:
    steps, options = draws.model.options, draws.options
    best, *others = sorted(options, key=lambda name: options[name].mean.value)
    leads = {name: options[name].mean - options[best].mean for name in others}
    lead = leads[others[0]]
    # Unseen events that together could bring another option ahead.
    hiding = list[str]()
    for name in others:
        gains = {
            doubt.events: doubt.shifts[options[best].averaged]
            - doubt.shifts[options[name].averaged]
            for doubt in draws.doubts
        }
        if sum(max(gain, 0) for gain in gains.values()) > leads[name].value:
            hiding += [event for events, gain in gains.items() if gain > 0 for event in events]
    warnings = []
    if hiding:
        warnings.append(
            f"No option is named as the best, since that turns on {_named(hiding)}, which the "
            "draws hardly ever show."
        )
    elif not is_clear(lead):
        warnings.append(f"{best} and the next best option are too close to tell apart.")
    decision = Decision(
        best=None if hiding else best,
        options=tuple(_output(draws, name, steps[name], each) for name, each in options.items()),
        margin=lead.value,
        margin_mc_error=lead.error,
        evpi=perfect_information(draws.graph, [o.careful for o in options.values()], draws.sampler),
        evppi=(),
    )
    return decision, warnings


def _with_single_inputs(
    draws: ModelDraws, outputs: list[Output], decision: Decision | None
) -> tuple[list[Output], Decision | None]:
    """Add the shares and the values of single inputs, which come from independent picks.

    With one expert for a whole draw, an input would get credit for what that expert says about the
    others.
    """
    model, graph, count = draws.model, draws.graph, draws.model.section.draws
    if not model.quantities:
        return outputs, decision
    affordable = max(count * _INPUTS_RANKED_IN_FULL // len(model.quantities), _LEAST_DRAWS_RANKED)
    sampler = model.sampler(draws.inputs, "per_input", min(count, affordable))
    steps = [
        each.careful.step if each.has_rare_events else model.outputs[name]
        for name, each in draws.outputs.items()
    ]
    rankings = rank_inputs(graph, steps, sampler, model.roots)
    if decision is not None:
        losses = [each.careful.step for each in draws.options.values()]
        decision = replace(decision, evppi=partial_information(graph, losses, sampler, model.roots))
    return [replace(o, ranking=r) for o, r in zip(outputs, rankings, strict=True)], decision


def _precision_warnings(outputs: Sequence[Output]) -> Iterator[str]:
    for output in outputs:
        if output.rare_events:
            yield (
                f"The mean of {output.name} may be far off: the draws hardly ever show "
                f"{_named(output.rare_events)}. Raise risk.draws, or give the event a probability "
                "of its own and write it as bernoulli(p), outside any cost that is capped."
            )
        elif output.mc_error > ROUGH * abs(output.mean):
            yield (
                f"The mean of {output.name} is rough: its Monte Carlo error is over "
                f"{percent(ROUGH)} of it. Raise risk.draws."
            )
        elif output.label == "outcomes, with chance events" and not (
            output.exceedance or output.is_beyond_draws
        ):
            yield (
                f"{output.name} was {output.mean:g} in every draw; a rarer outcome may have been "
                "missed."
            )


def _named(events: Sequence[str]) -> str:
    return ", ".join(abridged(list(dict.fromkeys(events)), _MOST_NAMED))
