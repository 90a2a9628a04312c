"""What the calls that remain will cost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from delphi_core.engine.budget import Outlook
from delphi_core.engine.experience import Experience
from delphi_core.engine.workload import planned_calls
from delphi_core.estimates.judge import Judge
from delphi_core.formatting import count
from delphi_core.grouping import grouped
from delphi_core.protocol.call_sizes import SHORT_REPLY_TOKENS, PlannedCall
from delphi_core.providers.contract import Role, Usage
from delphi_core.providers.prices import call_cost, cost_ceiling
from delphi_core.providers.reply_cap import reply_cap
from delphi_core.providers.tokens import PromptSize
from delphi_core.store.journal import Journal
from delphi_core.study.values import Panel


@dataclass(frozen=True)
class QuantityForecast:
    quantity: str
    experiment: str
    calls: int


@dataclass(frozen=True)
class RoleForecast:
    role: Role
    calls: int
    cost_likely: float | None


@dataclass(frozen=True)
class Forecast:
    """Costs are in USD, and None if a price is unknown.

    Tokens and `cost_likely` follow this warehouse's earlier calls to the same models. The range
    runs from short replies with every repeat read from the cache, to replies that fill their cap.
    `worst_case` adds every re-ask, for the dearest quantity, and `worst_call` is the dearest single
    request. A budget of 1.5 × `cost_likely` + `worst_call` should finish the run.
    """

    calls: int
    input_tokens: int
    output_tokens: int
    cost_low: float | None
    cost_likely: float | None
    cost_high: float | None
    worst_case: float | None
    quantities: tuple[QuantityForecast, ...]
    warnings: tuple[str, ...] = ()
    worst_call: float | None = None
    # Fewer than `calls` where a panel may stop early, and more where replies are often asked again.
    calls_likely: int = 0
    roles: tuple[RoleForecast, ...] = ()


@dataclass(frozen=True)
class _Priced:
    role: Role
    usage: Usage
    # How many requests it is likely to take.
    times: float
    low: float | None
    likely: float | None
    # At most, for each attempt that it has left, as each is cut off and its cap doubles.
    ceilings: list[float | None]


def total(costs: Iterable[float | None]) -> float | None:
    """A sum that is unknown if any part is."""
    listed = list(costs)
    return None if None in listed else sum(cost or 0.0 for cost in listed)


def _greatest(costs: Iterable[float | None]) -> float | None:
    listed = list(costs)
    return None if None in listed else max(filter(None, listed), default=0.0)


def _longest_reply(panel: Panel) -> int:
    return max(reply_cap(model, PromptSize(0, 0), 0, panel.max_tokens) for model in panel.models)


def _priced(call: PlannedCall, experience: Experience) -> _Priced:
    chance = experience.chance_of(call)
    (usage, attempts), model, prompt = experience.likely_use(call), call.model, call.prompt
    short = Usage(prompt.fewest, min(SHORT_REPLY_TOKENS, call.cap()), prompt.fewest)
    most = prompt.most + call.carried * _longest_reply(call.panel)
    once, low = call_cost(model, usage), call_cost(model, short)
    return _Priced(
        call.turn.role,
        usage,
        attempts * chance,
        low and 0.0 if call.is_optional else low,
        once and once * attempts * chance,
        [cost_ceiling(model, most, call.cap(cuts)) for cuts in range(call.turn.attempts_left)],
    )


def outlook(calls: Sequence[PlannedCall], experience: Experience) -> Outlook:
    """For a job under a budget, whose prices are known."""
    # Money is kept back as if no panel stopped early, so that each that starts can finish.
    priced = [_priced(replace(call, is_optional=False), experience) for call in calls]
    ceilings = [ceiling for each in priced for ceiling in each.ceilings]
    likely = total(each.likely for each in priced)
    first_call = _greatest(each.ceilings[0] for each in priced)
    costs = (likely, total(ceilings), _greatest(ceilings), first_call)
    return Outlook(*(cost or 0.0 for cost in costs))


def forecast(judges: Iterable[Judge], journal: Journal) -> Forecast:
    quantities, jobs, warnings = [], [], []
    experience_of = cache(lambda study: Experience(journal, study))
    for judge in judges:
        if readings := judge.readings():
            warnings.append(
                f"The reader is first sent {count(len(readings), 'batch', 'batches')} of passages. "
                "The panels' calls are counted as if that changed what each is shown, so there may "
                "be fewer; and they cost more if more than about two pages are chosen for each."
            )
        warnings += [
            f"{each.quantity.id} will fail: {each.problem}."
            for each in judge.in_order()
            if each.stage == "failed"
        ]
        for standing, calls in planned_calls(judge):
            if standing and calls:
                name = standing.quantity.id
                quantities.append(QuantityForecast(name, judge.study.experiment, len(calls)))
            jobs.append([_priced(call, experience_of(judge.study.name)) for call in calls])
    priced = [each for job in jobs for each in job]
    return Forecast(
        calls=len(priced),
        input_tokens=round(sum(each.times * each.usage.input_tokens for each in priced)),
        output_tokens=round(sum(each.times * each.usage.output_tokens for each in priced)),
        cost_low=total(each.low for each in priced),
        cost_likely=total(each.likely for each in priced),
        cost_high=total(each.ceilings[0] for each in priced),
        worst_case=_greatest(total(x for each in job for x in each.ceilings) for job in jobs),
        quantities=tuple(quantities),
        warnings=tuple(warnings),
        worst_call=_greatest(ceiling for each in priced for ceiling in each.ceilings),
        calls_likely=round(sum(each.times for each in priced)),
        roles=tuple(
            RoleForecast(role, len(own), total(each.likely for each in own))
            for role, own in grouped((each.role, each) for each in priced).items()
        ),
    )
