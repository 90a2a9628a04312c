"""A fault tree's top event as a binary decision diagram, and exact probabilities from it."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from delphi_core.errors import BadInput
from delphi_core.risk.open_psa import FaultTree, Gate
from delphi_core.risk.streams import Indices
from delphi_core.stats.distribution import Floats

MAX_BASIC_EVENTS = 5_000
MAX_NODES = 4_000_000
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class _Level:
    """The nodes that test one event, and the nodes that they lead to if it fails or works."""

    event: int
    nodes: slice
    failed: Indices
    working: Indices


@dataclass(frozen=True)
class Diagram:
    """Node 0 is false and node 1 is true. Levels run from the bottom up."""

    events: tuple[str, ...]
    levels: tuple[_Level, ...]
    root: int
    size: int

    def probability(self, chances: Sequence[Floats]) -> Floats:
        """P(node) = p · P(node if failed) + (1 − p) · P(node if working) (Rauzy 1993).

        `chances` has an array for each event, with one value or one for each draw. For A or (B and
        C) with 0.1, 0.2 and 0.3 it is 0.154.
        """
        draws = max(map(len, chances), default=1)
        at_once = max(_VALUES_AT_ONCE // self.size, 1)
        top = np.empty(draws)
        for first in range(0, draws, at_once):
            part = slice(first, min(first + at_once, draws))
            parts = [chance if len(chance) == 1 else chance[part] for chance in chances]
            top[part] = self._node_probabilities(parts, part.stop - first)[self.root]
        return np.minimum(top, 1.0)

    def birnbaum(self, chances: Floats) -> Floats:
        """P(top | event) − P(top | not event) for every event (Birnbaum 1969), in one pass down.

        For A or (B and C) with 0.1, 0.2 and 0.3 it is 0.94 for A.
        """
        values = self._node_probabilities(list(chances[:, None]), 1)[:, 0]
        reached, importance = np.zeros(self.size), np.zeros(len(self.events))
        reached[self.root] = 1.0
        for level in reversed(self.levels):
            here, chance = reached[level.nodes].copy(), chances[level.event]
            importance[level.event] = here @ (values[level.failed] - values[level.working])
            np.add.at(reached, level.failed, here * chance)
            np.add.at(reached, level.working, here * (1 - chance))
        return importance

    def _node_probabilities(self, chances: Sequence[Floats], draws: int) -> Floats:
        values = np.empty((self.size, draws))
        values[0], values[1] = 0.0, 1.0
        for level in self.levels:
            failed, working = values[level.failed], values[level.working]
            failed *= chances[level.event]
            working *= 1 - chances[level.event]
            np.add(failed, working, out=values[level.nodes])
        return values


def build_diagrams(tree: FaultTree) -> dict[str, Diagram]:
    """Each top gate has its own, since an order of events that suits one may not suit another."""
    diagrams, room = {}, MAX_NODES
    for name, top in tree.tops.items():
        try:
            diagrams[name] = _build(tree, top, room)
        except DDMemoryError:
            raise BadInput(
                f"{tree.place}: solving {name} exactly takes more than the limit of {MAX_NODES:,} "
                "decision-diagram nodes. Split the tree into independent parts."
            ) from None
        room = max(room - diagrams[name].size, 2 * MAX_BASIC_EVENTS)
    return diagrams


def _build(tree: FaultTree, top: int, room: int) -> Diagram:
    reached = _below(tree, top)
    events = tuple(node for node in reached if isinstance(node, str))
    if len(events) > MAX_BASIC_EVENTS:
        raise BadInput(f"{tree.place}: over the limit of {MAX_BASIC_EVENTS:,} basic events.")
    manager = BDDManager(room, 1 << 20, 1)
    manager.add_vars(len(events))
    built: dict[str | int, BDDFunction] = {name: manager.var(n) for n, name in enumerate(events)}
    for number, gate in tree.gates.items():
        if number in reached:
            built[number] = _combine(manager, gate, [built[used] for used in gate.inputs])
    return _flatten(manager, built[top], events)


def _below(tree: FaultTree, top: int) -> dict[str | int, None]:
    """Depth first from the top, which keeps related events together and the diagram small."""
    seen: dict[str | int, None] = {}
    pending: list[str | int] = [top]
    while pending:
        if (node := pending.pop()) not in seen:
            seen[node] = None
            if isinstance(node, int):
                # A gate's own events come off the stack before the gates below it.
                inputs = tree.gates[node].inputs[::-1]
                pending += sorted(inputs, key=lambda used: isinstance(used, str))
    return seen


def _combine(manager: BDDManager, gate: Gate, inputs: list[BDDFunction]) -> BDDFunction:
    # Lowest first, so that each input is put on top of the rest instead of threaded through it.
    inputs.sort(key=lambda function: -(function.node_level() or 0))
    match gate.connective:
        case "and":
            return reduce(operator.and_, inputs, manager.true())
        case "or":
            return reduce(operator.or_, inputs, manager.false())
        case "nand":
            return ~reduce(operator.and_, inputs)
        case "nor":
            return ~reduce(operator.or_, inputs)
        case "xor":
            return inputs[0] ^ inputs[1]
        case "not":
            return ~inputs[0]
    at_least = [manager.true()] + [manager.false()] * gate.at_least
    for function in inputs:
        at_least[1:] = [function.ite(fewer, enough) for fewer, enough in pairwise(at_least)]
    return at_least[-1]


def _flatten(manager: BDDManager, root: BDDFunction, events: tuple[str, ...]) -> Diagram:
    by_event: dict[int, dict[BDDFunction, tuple[BDDFunction, BDDFunction]]] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        event = node.node_var()
        if event is not None and node not in (level := by_event.setdefault(event, {})):
            branches = node.cofactors()
            assert branches is not None
            level[node] = branches
            pending += branches
    numbers = {manager.false(): 0, manager.true(): 1}
    levels = []
    for event, level in sorted(by_event.items(), reverse=True):
        nodes = slice(len(numbers), len(numbers) + len(level))
        failed, working = np.array([[numbers[one] for one in pair] for pair in level.values()]).T
        numbers.update(zip(level, range(nodes.start, nodes.stop), strict=True))
        levels.append(_Level(event, nodes, failed, working))
    return Diagram(events, tuple(levels), numbers[root], len(numbers))
