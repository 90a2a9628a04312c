"""Splits an output into a part for each row, if it is a sum over rows."""

from delphi_core.grouping import grouped
from delphi_core.risk.graph import Graph
from delphi_core.study.row_sums import RegisterRow

# A step for each row. The key None has what is added beside the rows.
Parts = dict[RegisterRow | None, int]


def split_by_row(graph: Graph, target: int) -> Parts:
    """Add steps that sum to the target in every draw. Empty if it is no sum over rows.

    Sums may be added, subtracted and scaled. Anything else, such as a cap on the total, leaves no
    one way to share it out.
    """
    splits: dict[int, Parts] = {}
    # Steps that use a sum, whether or not they can be split.
    over_rows = set[int]()
    for index in graph.reached([target]):
        step = graph.steps[index]
        if index in graph.sums:
            splits[index] = {graph.steps[term].row: term for term in graph.sums[index]}
            over_rows.add(index)
        elif over_rows & {*step.arguments, step.cost}:
            over_rows.add(index)
            if step.kind == "function" and splits.keys() >= over_rows & {*step.arguments}:
                parts = _through(graph, index, splits)
                if parts:
                    splits[index] = parts
    return splits.get(target, {})


def _through(graph: Graph, index: int, splits: dict[int, Parts]) -> Parts:
    step = graph.steps[index]
    if step.name in ("+", "-"):
        left, right = (splits.get(used, {None: used}) for used in step.arguments)
        if step.name == "-":
            right = {
                row: graph.operation("negative", [at], step.place) for row, at in right.items()
            }
        terms = grouped([*left.items(), *right.items()])
        return {row: graph.total(both, step.place) for row, both in terms.items()}
    split, *others = (used for used in step.arguments if used in splits)
    is_scaled = step.name in ("*", "negative") or (step.name == "/" and split == step.arguments[0])
    if others or not is_scaled:
        return {}
    return {
        row: graph.like(index, [part if used == split else used for used in step.arguments])
        for row, part in splits[split].items()
    }
