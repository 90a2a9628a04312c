"""Reads a `risk:` section and its files into a model that is ready for estimates."""

import math
import operator
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from delphi_core.errors import BadInput, suggestion
from delphi_core.grouping import grouped
from delphi_core.risk.compiler import Compiler
from delphi_core.risk.expectation import average_out_events
from delphi_core.risk.fault_tree import TreeModel
from delphi_core.risk.graph import Graph
from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.network import NetworkModel
from delphi_core.risk.repeated_events import events_drawn_apart
from delphi_core.risk.row_parts import Parts, split_by_row
from delphi_core.risk.sampling import Sampler
from delphi_core.study.risk_section import ExpertPick, RiskSection
from delphi_core.study.row_sums import RegisterRow, columns_in, register_row
from delphi_core.study.values import Quantity

# The draws of outputs are kept, so their limit is one of memory. That of inputs is one of time.
MAX_OUTPUT_VALUES = 200_000_000
MAX_INPUT_VALUES = 1_000_000_000


@dataclass(frozen=True)
class RiskModel:
    """Outputs and options are positions of steps in `graph`."""

    section: RiskSection
    graph: Graph
    outputs: dict[str, int]
    options: dict[str, int]
    # The rows' parts of the headline, if it is a sum over rows.
    parts: Parts
    # For each output, option and part, the step with its events averaged out.
    averaged: dict[int, int]
    # The row of each quantity used that has one.
    rows: dict[str, RegisterRow]
    # For each quantity used, the first of its `relative_to` chain, whose percentile it shares.
    roots: dict[str, str]
    # The name of the panel of each quantity used, unless that is the default panel.
    panels: dict[str, str]
    tree: TreeModel | None
    # The quantities that fill each network row with more than one filled cell.
    shared_rows: list[list[str]]
    warnings: tuple[str, ...]

    @property
    def quantities(self) -> tuple[str, ...]:
        """The ids of the quantities that the model needs, in the study's order."""
        return tuple(self.roots)

    @property
    def headline(self) -> str | None:
        return self.section.headline.output if self.section.headline else None

    def rows_behind(self, target: int) -> dict[RegisterRow, tuple[str, ...]]:
        """The rows that a step's sums run through, each with its quantities that the step uses."""
        steps = [self.graph.steps[index] for index in self.graph.reached([target])]
        names = (step.name for step in steps if step.kind == "input")
        own = grouped((self.rows.get(name), name) for name in names)
        return {step.row: tuple(own.get(step.row, ())) for step in steps if step.row}

    def sampler(
        self,
        inputs: Mapping[str, RiskInput],
        experts: ExpertPick | None = None,
        draws: int | None = None,
        stretch: float = 1.0,
    ) -> Sampler:
        """By default with the section's own way of picking experts, and its number of draws."""
        missing = [
            name
            for name in self.quantities
            if not any(member.weight > 0 for member in inputs.get(name, {}).values())
        ]
        if missing:
            raise BadInput(f"risk: there is no estimate for {', '.join(missing)}.")
        section = self.section
        experts, draws = experts or section.experts, draws or section.draws
        return Sampler(inputs, self.roots, experts, section.seed, draws, self.panels, stretch)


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


def load_model(
    section: RiskSection, quantities: Sequence[Quantity] = (), constants: Collection[str] = ()
) -> RiskModel:
    """Check the section against all of the study's quantities. No estimate is needed yet.

    `constants` are the baselines that a panel, an override or the study gives a single value.
    """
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
        if section.outputs:
            raise BadInput(
                "risk.outputs: outputs for each row are not reported. Add their total, as in "
                f"total: sum({next(iter(section.outputs))})."
            )
        raise BadInput("observe: every variable is observed, so there is nothing to report.")
    used = graph.inputs_of([*outputs.values(), *options.values()])
    if used or any(step.chance for step in graph.steps):
        _limit_values(len(outputs) + len(options), "outputs", section.draws, MAX_OUTPUT_VALUES)
        _limit_values(len(used), "inputs", section.draws, MAX_INPUT_VALUES)
    graph.written = len(graph.steps)
    headline = _headline(section, outputs)
    parts = {} if headline is None else split_by_row(graph, headline)
    targets = [*outputs.values(), *options.values(), *parts.values()]
    averaged = dict(zip(targets, average_out_events(graph, targets), strict=True))
    if headline is not None and parts and graph.steps[headline].chance:
        # A part may shed events that the whole keeps, and the parts must sum to the whole.
        averaged[headline] = graph.total(
            [averaged[part] for part in parts.values()], "risk.headline"
        )
    roots = _roots([name for name in by_id if name in used], by_id, constants)
    return RiskModel(
        section=section,
        graph=graph,
        outputs=outputs,
        options=options,
        parts=parts,
        averaged=averaged,
        rows={name: register_row(by_id[name]) for name in used if by_id[name].family},
        roots=roots,
        panels={name: panel for name in used if (panel := by_id[name].panel)},
        tree=tree,
        shared_rows=[row for row in shared_rows if used.keys() >= set(row)],
        warnings=(*compiler.warnings, *events_drawn_apart(graph, options, roots)),
    )


def _limit_values(series: int, noun: str, draws: int, limit: int) -> None:
    if series * draws > limit:
        raise BadInput(
            f"risk.draws: {series:,} {noun} allow at most {limit // series:,} draws, within the "
            f"limit of {limit:,} values."
        )


def _headline(section: RiskSection, outputs: Mapping[str, int]) -> int | None:
    if section.headline is None:
        return None
    name = section.headline.output
    if name in outputs:
        return outputs[name]
    if columns_in(name):
        raise BadInput(
            f"risk.headline: {name} stands for many rows. Name an output that sums them."
        )
    raise BadInput(f"risk.headline: there is no output named {name!r}.{suggestion(name, outputs)}")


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


def _roots(
    names: Sequence[str], by_id: Mapping[str, Quantity], constants: Collection[str]
) -> dict[str, str]:
    """A constant has no percentile to share, so it does not tie its followers together."""
    followers = Counter(quantity.relative_to for quantity in by_id.values())

    def ties(baseline: str) -> bool:
        given = None if by_id[baseline].override else by_id[baseline].given
        is_constant = baseline in constants or (given and len(set(given.values)) == 1)
        # A lone follower is tied to nothing else, and keeps the random numbers it has always had.
        return not is_constant or (followers[baseline] == 1 and not by_id[baseline].relative_to)

    roots: dict[str, str] = {}
    for name in names:
        chain, link = {name}, name
        while link not in roots and (baseline := by_id[link].relative_to) is not None:
            if baseline in chain or baseline not in by_id:
                raise BadInput(f"quantity {link}: it cannot be relative to {baseline!r}.")
            if not ties(baseline):
                break
            chain.add(link := baseline)
        roots |= dict.fromkeys(chain, roots.get(link, link))
    return {name: roots[name] for name in names}
