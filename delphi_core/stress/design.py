"""Lays out a stress test as ordinary studies, in which no question is asked twice."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from delphi_core.errors import BadInput, require_among
from delphi_core.formatting import abridged
from delphi_core.grouping import grouped
from delphi_core.stress.arms import Arms, Comparison, OwnResults
from delphi_core.stress.changes import SCENARIO, evidence_removals, scenario_change
from delphi_core.stress.defaults import DEFAULT_REPLICATES
from delphi_core.study.schema import MAX_QUANTITIES
from delphi_core.study.values import Baseline, Panel, Quantity, Scenario, Study

MAX_REPLICATES = 100


@dataclass(frozen=True)
class StressPlan:
    # One for each arm and replicate of each chain of `relative_to` quantities, chain by chain, so
    # that a budget which runs out has finished some quantities and not merely begun all.
    studies: tuple[Study, ...]
    comparisons: tuple[Comparison, ...]
    replicates: int
    warnings: tuple[str, ...]


def plan_stress(
    study: Study,
    baselines: Mapping[str, Baseline] | None = None,
    weights: Mapping[str, Mapping[str, float]] | None = None,
    replicates: int = DEFAULT_REPLICATES,
    *,
    quantities: Collection[str] = (),
    scenarios: Collection[str] = (),
) -> StressPlan:
    """`baselines` and `weights` are the study's own results, by quantity.

    A baseline is needed for a quantity that another is `relative_to`, unless every change asks it
    again. Weights, by expert, are needed under Cooke's pool. Naming `quantities` or `scenarios`
    keeps only their comparisons; a question has the same place either way, so it is paid for once.
    """
    asked = _asked(study)
    if not 2 <= replicates <= MAX_REPLICATES:
        raise BadInput(f"--replicates: must be from 2 to {MAX_REPLICATES}, to measure the noise.")
    for name in quantities:
        require_among(name, asked, "--quantity: the panel is asked no quantity")
    for name in scenarios:
        require_among(name, [s.name for s in study.scenarios], "--scenario: there is no scenario")
    reported, changes = set(quantities or asked), {SCENARIO + name for name in scenarios}
    _require_testable(study, (each for each in asked.values() if each.id in reported))
    chains = [chain for chain in _chains(asked) if any(each.id in reported for each in chain)]
    if sum(len(each.evidence) for chain in chains for each in chain) > MAX_QUANTITIES:
        raise BadInput(f"evidence: stress is over the limit of {MAX_QUANTITIES:,} questions.")
    plain = replace(study, scenarios=(), risk=None, max_age=None, alert_ratio=None)
    plain, own = (
        plain.with_each_panel(_models_only),
        OwnResults(study, baselines or {}, weights or {}),
    )
    named = [(scenario, set(scenario.quantities or asked)) for scenario in study.scenarios]
    studies: list[Study] = []
    comparisons: list[Comparison] = []
    room = MAX_QUANTITIES
    for chain in chains:
        arms = Arms(chain, study.by_id, room)
        edits = (scenario_change(s, [q for q in chain if q.id in names]) for s, names in named)
        kept = [
            comparison
            for change in (*evidence_removals(chain), *edits)
            for comparison in arms.add(change)
            if comparison.quantity in reported and (not changes or change.name in changes)
        ]
        comparisons += kept
        room -= len(arms)
        for experiment, arm in arms.needed_for(kept, own).items():
            _require_testable(study, arm)
            held = replace(plain, experiment=experiment, quantities=tuple(arm))
            held = replace(held, date_group=chain[0].id)
            studies += (replace(held, replicate=n) for n in range(replicates))
    if not comparisons:
        subject = "what was chosen" if quantities or scenarios else "the study"
        raise BadInput(f"stress: {subject} has no evidence to remove, and no scenario to ask.")
    order = {name: position for position, name in enumerate(asked)}
    comparisons.sort(key=lambda comparison: order[comparison.quantity])
    wanted = scenarios or [scenario.name for scenario in study.scenarios if not quantities]
    warnings = _warnings(study, comparisons, wanted)
    return StressPlan(tuple(studies), tuple(comparisons), replicates, tuple(warnings))


def affected_by(scenario: Scenario, study: Study) -> set[str]:
    """The quantities that a scenario edits, and all that follow them."""
    asked = _asked(study)
    named = (asked[name] for name in scenario.quantities or asked)
    affected = set(scenario_change(scenario, named).edited)
    for chain in _chains(asked):
        for quantity in chain:
            if quantity.relative_to in affected:
                affected.add(quantity.id)
    return affected


def some_of(ids: Sequence[str]) -> str:
    """A family can have a thousand."""
    return ", ".join(abridged(ids, 10))


def _asked(study: Study) -> dict[str, Quantity]:
    return {quantity.id: quantity for quantity in study.quantities if quantity.given is None}


def _require_testable(study: Study, quantities: Iterable[Quantity]) -> None:
    for name, panel in study.panels_for(quantities).items():
        place = f"panels.{name}" if name else "panel"
        if panel.memory == "sequential":
            hint = " Name other panels' quantities with --quantity." if study.panels else ""
            raise BadInput(
                f"{place}.memory: stress needs `independent`, since with `sequential` an expert "
                f"remembers removed evidence from earlier quantities.{hint}"
            )
        if not panel.seats:
            raise BadInput(f"{place}: stress needs model experts; people cannot forget evidence.")


def _chains(asked: Mapping[str, Quantity]) -> Iterator[list[Quantity]]:
    """Each quantity that follows no asked one, with all that follow it."""
    followers = grouped((quantity.relative_to, quantity) for quantity in asked.values())
    for head in asked.values():
        if head.relative_to not in asked:
            chain = [head]
            for quantity in chain:
                chain.extend(followers.get(quantity.id, ()))
            yield chain


def _models_only(panel: Panel) -> Panel:
    return replace(
        panel,
        quorum=min(panel.quorum, len(panel.seats)),
        wait_for_humans=False,
        human_share=None,
        reader=None,
        # Otherwise a change in who was asked, or in the rounds held, could pass for an effect.
        adaptive=False,
    )


def _warnings(
    study: Study, comparisons: Sequence[Comparison], scenarios: Iterable[str]
) -> Iterator[str]:
    made = {comparison.change for comparison in comparisons}
    for name in scenarios:
        if SCENARIO + name not in made:
            yield f"{SCENARIO}{name} changes no question."
    tested = [study.by_id[name] for name in dict.fromkeys(c.quantity for c in comparisons)]
    if any(quantity.people for quantity in tested):
        yield "People are left out, since they cannot forget evidence: models only."
    if overridden := [quantity.id for quantity in tested if quantity.override]:
        yield f"Overrides are ignored, so effects describe the panel: {some_of(overridden)}."
