"""Averages events out of a model, wherever that can be done exactly."""

from collections.abc import Sequence

from delphi_core.risk.graph import Graph, GraphStep


def average_out_events(graph: Graph, targets: Sequence[int]) -> list[int]:
    """Add steps with the targets' expectations given the inputs, and as little chance as possible.

    E[bernoulli(p)] = p and E[poisson(λ)] = λ; expectation passes through sums, and through products
    whose factors share no event; E[sum_over(N, C)] = E[N] · E[C] by Wald's identity. Any other
    step keeps its events, so a result is always unbiased, and exact if its `chance` is zero.
    """
    means: dict[int, int] = {}
    for index in graph.reached(targets):
        mean = _mean(graph, index, means) if graph.steps[index].chance else None
        means[index] = index if mean is None else mean
    return [means[target] for target in targets]


def _mean(graph: Graph, index: int, means: dict[int, int]) -> int | None:
    step = graph.steps[index]
    first, *others = (graph.steps[used].chance for used in step.arguments)
    independent = not any(first & other for other in others)
    arguments = [means[used] for used in step.arguments]
    if step.is_event:
        return arguments[0]
    if step.cost is not None:
        return _mean_of_sum(graph, step, arguments[0], means[step.cost]) if independent else None
    linear = dict.fromkeys(("+", "-", "negative", "same", "row"), True)
    linear |= {"*": independent, "/": not any(others)}
    return graph.like(index, arguments) if linear.get(step.name) else None


def _mean_of_sum(graph: Graph, step: GraphStep, count: int, cost: int) -> int:
    """E[N] times the mean of ⌈E[N]⌉ costs: a rare event has a cost in every draw."""
    rounded_up = graph.operation("ceil", [count], step.place)
    sampled = graph.operation("max", [rounded_up, graph.constant(1.0, step.place)], step.place)
    total = graph.sum_over(sampled, cost, step.name, step.place)
    mean_cost = graph.operation("/", [total, sampled], step.place)
    return graph.operation("*", [count, mean_cost], step.place)
