"""Reads a `risk:` section and its files into a model that is ready for estimates."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.risk.compiler import Compiler
from delphi_core.risk.expectation import average_out_events
from delphi_core.risk.fault_tree import TreeModel
from delphi_core.risk.graph import Graph
from delphi_core.risk.network import NetworkModel
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Quantity

MAX_VALUES = 200_000_000


@dataclass(frozen=True)
class RiskModel:
    """Outputs and options are positions of steps in `graph`."""

    section: RiskSection
    graph: Graph
    outputs: dict[str, int]
    options: dict[str, int]
    # The options' losses, averaged over events.
    expected_losses: list[int]
    # For each quantity used, the first of its `relative_to` chain, whose percentile it shares.
    roots: dict[str, str]
    # The name of the panel of each quantity used, unless that is the default panel.
    panels: dict[str, str]
    tree: TreeModel | None
    # The quantities that fill each network row with more than one filled cell.
    shared_rows: list[list[str]]

    @property
    def quantities(self) -> tuple[str, ...]:
        """The ids of the quantities that the model needs, in the study's order."""
        return tuple(self.roots)


def file_section(*paths: Path) -> RiskSection:
    """The section for a fault tree or a network that comes without a study."""
    suffixes = [path.suffix.lower() for path in paths]
    if set(suffixes) == {".xml"}:
        return RiskSection(fault_tree=paths)
    if suffixes == [".bif"]:
        return RiskSection(network=paths[0])
    raise BadInput("give one study, one .bif network, or the .xml files of one fault tree.")


def with_mission_time(section: RiskSection, time: float | None) -> RiskSection:
    """`time` replaces the section's own."""
    if time is None:
        return section
    if not section.fault_tree:
        raise BadInput("--mission-time: only a fault tree takes a mission time.")
    if not 0 <= time < math.inf:
        raise BadInput("--mission-time: give a number of hours, 0 or more.")
    return section.model_copy(update={"mission_time": float(time)})


def with_observations(section: RiskSection, observations: Iterable[str]) -> RiskSection:
    """Add observations written `VARIABLE=STATE`. They replace the section's for that variable."""
    observed: dict[str, str] = {}
    for text in observations:
        variable, _, state = (part.strip() for part in text.partition("="))
        if section.network is None:
            raise BadInput("--observe: only a Bayesian network takes observations.")
        if not (variable and state):
            raise BadInput(f"--observe: write VARIABLE=STATE, not {text!r}.")
        if observed.setdefault(variable, state) != state:
            raise BadInput(f"--observe: {variable} is given two states.")
    return section.model_copy(update={"observe": section.observe | observed})


def load_model(section: RiskSection, quantities: Sequence[Quantity] = ()) -> RiskModel:
    """Check the section against all of the study's quantities. No estimate is needed yet."""
    graph, by_id = Graph(), {quantity.id: quantity for quantity in quantities}
    compiler = Compiler(graph, quantities)
    outputs: dict[str, int] = {}
    tree, shared_rows = None, []
    if section.fault_tree:
        tree = TreeModel(section, by_id)
        for top in tree.tops:
            solve, events = partial(tree.top_probability, top), tree.quantities_for(top)
            outputs[top] = graph.call(f"gate {top}", solve, map(graph.input, events), tree.place)
            compiler.define(top, outputs[top], tree.place)
    if section.network is not None:
        network = NetworkModel(section.network, section, by_id)
        outputs |= _add_network(graph, compiler, network)
        rows = (row for table in network.filled.values() for row in table.values())
        shared_rows = [list(row.values()) for row in rows if len(row) > 1]
    outputs |= compiler.outputs(section.outputs)
    options = {
        name: compiler.formula(text, f"risk.decision.options.{name}")
        for name, text in (section.decision.options if section.decision else {}).items()
    }
    if not (outputs or options):
        raise BadInput("observe: every variable is observed, so there is nothing to report.")
    used = graph.inputs_of([*outputs.values(), *options.values()])
    series = len(used) + len(outputs) + len(options)
    if (used or any(step.chance for step in graph.steps)) and series * section.draws > MAX_VALUES:
        raise BadInput(
            f"risk.draws: {series:,} inputs and outputs allow at most {MAX_VALUES // series:,} "
            f"draws, within the limit of {MAX_VALUES:,} values."
        )
    return RiskModel(
        section=section,
        graph=graph,
        outputs=outputs,
        options=options,
        expected_losses=average_out_events(graph, list(options.values())),
        roots=_roots([name for name in by_id if name in used], by_id),
        panels={name: panel for name in used if (panel := by_id[name].panel)},
        tree=tree,
        shared_rows=[row for row in shared_rows if used.keys() >= set(row)],
    )


def _add_network(graph: Graph, compiler: Compiler, network: NetworkModel) -> dict[str, int]:
    """Name every state `VARIABLE=STATE` for formulas, and return those that are queried."""
    place, queried = str(network.network.path), {}
    for name, variable in network.network.variables.items():
        cells = map(graph.input, network.quantities_for(name))
        posterior = graph.call("a posterior", partial(network.posterior, name), cells, place)
        for index, state in enumerate(variable.states):
            step = graph.call("a state", operator.itemgetter(index), [posterior], place)
            compiler.define(f"{name}={state}", step, place)
            if name in network.queries:
                queried[f"{name}={state}"] = step
    return queried


def _roots(names: Sequence[str], by_id: Mapping[str, Quantity]) -> dict[str, str]:
    roots: dict[str, str] = {}
    for name in names:
        chain, link = {name}, name
        while link not in roots and (baseline := by_id[link].relative_to) is not None:
            if baseline in chain or baseline not in by_id:
                raise BadInput(f"quantity {link}: it cannot be relative to {baseline!r}.")
            chain.add(link := baseline)
        roots |= dict.fromkeys(chain, roots.get(link, link))
    return {name: roots[name] for name in names}
