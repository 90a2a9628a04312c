"""Finds events that a model draws several times, though they probably happen only once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from delphi_core.formatting import abridged
from delphi_core.risk.graph import Graph
from delphi_core.study.formula import Term


@dataclass(frozen=True)
class _Operand:
    names: tuple[str, ...] = ()
    has_own_event: bool = False
    # Events whose probability has nothing of the row.
    suspects: tuple[str, ...] = ()


def common_causes(
    terms: Sequence[Term], of_row: Collection[str], drawn: Collection[str], place: str
) -> list[str]:
    """Warn of `bernoulli(cloud)` in a formula for each row.

    `of_row` holds the names that differ by row, and `drawn` those of them that are events. An event
    that multiplies one of the row's own is a step in that row's incident, and is left alone.
    """
    stack: list[_Operand] = []
    for position, term in enumerate(terms):
        if term.kind != "operation":
            stack.append(_Operand((term.text,) if term.kind == "name" else (), term.text in drawn))
            continue
        operands = stack[-term.arity :]
        names = tuple(name for each in operands for name in each.names)
        has_own_event = any(each.has_own_event for each in operands)
        if term.text == "sum_over":
            suspects = operands[0].suspects
        elif term.text == "*" and has_own_event:
            suspects = tuple(s for each in operands if each.has_own_event for s in each.suspects)
        else:
            suspects = tuple(suspect for each in operands for suspect in each.suspects)
        if term.text in ("bernoulli", "poisson"):
            if any(name in of_row for name in names):
                has_own_event = True
            elif names:
                is_bare = terms[position - 1].kind == "name"
                suspects += (f"{term.text}({names[0]}{'' if is_bare else ' …'})",)
        stack[-term.arity :] = [_Operand(names, has_own_event, suspects)]
    return [
        f"{place}: {event} is drawn anew for each row. If it is one event that strikes all rows "
        f"together, name it as an output, `strikes: {event}`, and use that name here. If each row "
        "has its own, name it as an output for each row."
        for event in dict.fromkeys(stack[0].suspects)
    ]


def events_drawn_apart(
    graph: Graph, options: Mapping[str, int], roots: Mapping[str, str]
) -> list[str]:
    """Warn of two options that each draw their own event from the same probability."""
    events = {
        name: {index for index in graph.needed([step]) if graph.steps[index].is_event}
        for name, step in options.items()
    }
    sources = {
        index: {roots[name] for name in graph.inputs_of([index])} or _stated(graph, index)
        for index in set().union(*events.values())
    }

    def behind(indices: set[int]) -> set[str]:
        return {source for index in indices for source in sources[index]}

    for one, other in combinations(options, 2):
        mine, theirs = events[one], events[other]
        twice = (behind(mine - theirs) & behind(theirs - mine)) - behind(mine & theirs)
        titles = [graph.steps[i].title for i in sorted(mine - theirs) if sources[i] & twice]
        if titles:
            return [
                f"The options {one} and {other} each draw their own "
                f"{', '.join(abridged(titles, 2))}, so they are compared in different years, and "
                "the spread of their difference is too wide. Name the event as an output, such as "
                "`hit: bernoulli(p)` or `hit_{row}: bernoulli(p_{row})`, and use it in both. For a "
                "control that stops 40% of the events, write `hit * bernoulli(0.6)`."
            ]
    return []


def _stated(graph: Graph, event: int) -> set[str]:
    """An event on a bare number is known by how it is written."""
    step = graph.steps[event]
    return set() if graph.steps[step.arguments[0]].arguments else {step.title}
