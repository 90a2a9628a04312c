"""Turns formulas into steps."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter

from delphi_core.errors import BadInput, suggestion
from delphi_core.risk.graph import Graph
from delphi_core.study.formula import Term, names_in, parse
from delphi_core.study.row_sums import Families
from delphi_core.study.values import Quantity


class Compiler:
    """Holds the names that formulas may use: quantities, and whatever has been defined."""

    def __init__(self, graph: Graph, quantities: Sequence[Quantity]) -> None:
        self._graph = graph
        self._quantities = {quantity.id for quantity in quantities}
        self._families = Families(quantities)
        self._defined: dict[str, int] = {}
        self._series: dict[int, str] = {}
        self._known = self._quantities | self._families.members.keys()

    def define(self, name: str, step: int, place: str) -> None:
        if name in self._quantities or name in self._defined:
            raise BadInput(f"{place}: the name {name!r} is taken by a quantity or another output.")
        self._defined[name] = step
        self._series.setdefault(step, f"events of {name}")
        self._known.add(name)

    def outputs(self, formulas: Mapping[str, str]) -> dict[str, int]:
        """Define the outputs, which may use each other in any order."""
        self._known.update(formulas)
        places = {name: f"risk.outputs.{name}" for name in formulas}
        parsed = {name: parse(text, places[name], self._known) for name, text in formulas.items()}
        for name in self._quantities.intersection(formulas):
            raise BadInput(f"{places[name]}: a quantity has this name too. Rename the output.")
        uses = {
            name: [used for used in names_in(terms) if used in formulas]
            for name, terms in parsed.items()
        }
        try:
            order = list(TopologicalSorter(uses).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise BadInput(f"{places[cycle[0]]}: a cycle, {' uses '.join(cycle)}.") from None
        for name in order:
            self.define(name, self._build(parsed[name], places[name], "", {}), places[name])
        return {name: self._defined[name] for name in formulas}

    def formula(self, text: str, place: str) -> int:
        return self._build(parse(text, place, self._known), place, "", {})

    def _build(
        self, terms: Sequence[Term], place: str, scope: str, row: Mapping[str, str | float]
    ) -> int:
        stack: list[int] = []
        seen = Counter[str]()
        for term in terms:
            # The stream's name, so that events in other formulas never disturb this one's.
            seen[term.text] += 1
            stream = f"{place}{scope}/{term.text} {seen[term.text]}"
            if term.kind == "sum":
                stack.append(self._family_sum(term.body, place, stream))
            elif term.kind == "operation":
                arguments = stack[-term.arity :]
                stack[-term.arity :] = [self._operation(term.text, arguments, place, stream)]
            elif term.kind == "number":
                stack.append(self._graph.constant(float(term.text.replace("_", "")), place))
            else:
                stack.append(self._resolve(row.get(term.text, term.text), place))
        return stack[0]

    def _family_sum(self, body: Sequence[Term], place: str, stream: str) -> int:
        rows = self._families.rows(names_in(tuple(body)), place)
        # Added as they are built, so that a run holds one row's values at a time.
        parts = (self._build(body, place, f"/{stream}/{name}", row) for name, row in rows.items())
        return reduce(lambda *pair: self._graph.operation("+", pair, place), parts)

    def _operation(self, name: str, arguments: list[int], place: str, stream: str) -> int:
        graph = self._graph
        match name:
            case "bernoulli" | "poisson":
                return graph.event(name, arguments[0], stream, place)
            case "same":
                return graph.same(arguments[0], place)
            case "sum_over":
                # Sums over one count, which they can share only by name, have the same events.
                count, cost = arguments
                return graph.sum_over(count, cost, self._series.get(count, stream), place)
            case "min" | "max":
                return reduce(lambda *pair: graph.operation(name, pair, place), arguments)
        return graph.operation(name, arguments, place)

    def _resolve(self, name: str | float, place: str) -> int:
        if isinstance(name, float):
            return self._graph.constant(name, place)
        if name in self._defined:
            return self._defined[name]
        if name in self._quantities:
            step = self._graph.input(name)
            self._series.setdefault(step, f"events of {name}")
            return step
        if "{" in name:
            raise BadInput(f"{place}: {name} stands for many rows, so it belongs inside sum(…).")
        hint = suggestion(name, sorted(self._known))
        raise BadInput(f"{place}: there is no quantity or output named {name!r}.{hint}")
