"""Turns formulas into steps."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from graphlib import CycleError, TopologicalSorter

from delphi_core.errors import BadInput, suggestion
from delphi_core.risk.graph import COMPARISONS, Graph
from delphi_core.risk.repeated_events import common_causes
from delphi_core.study.formula import Term, names_in, parse
from delphi_core.study.row_sums import Families, columns_in, could_name, register_row
from delphi_core.study.values import Quantity


class Compiler:
    """Holds the names that formulas may use: quantities, and whatever has been defined."""

    def __init__(self, graph: Graph, quantities: Sequence[Quantity]) -> None:
        self._graph = graph
        self._quantities = {quantity.id for quantity in quantities}
        self._families = Families(quantities)
        self._defined: dict[str, int] = {}
        self._series: dict[int, str] = {}
        self._sums: dict[str, int] = {}
        self.warnings: list[str] = []
        self._known = self._quantities | self._families.members.keys()

    def define(self, name: str, step: int, place: str) -> None:
        if name in self._quantities or name in self._defined:
            raise BadInput(f"{place}: the name {name!r} is taken by a quantity or another output.")
        self._defined[name] = step
        self._series.setdefault(step, f"events of {name}")
        self._known.add(name)

    def outputs(self, formulas: Mapping[str, str]) -> dict[str, int]:
        """Define the outputs, which may use each other in any order. Return all but the rows'."""
        self._known.update(formulas)
        places = {name: f"risk.outputs.{name}" for name in formulas}
        parsed = {name: parse(text, places[name], self._known) for name, text in formulas.items()}
        for name in formulas.keys() & {*self._quantities, *self._families.members}:
            raise BadInput(f"{places[name]}: a quantity has this name too. Rename the output.")
        patterns = list(filter(columns_in, formulas))

        def sources(name: str) -> list[str]:
            if name in self._known:
                return [name] if name in formulas else []
            return [pattern for pattern in patterns if could_name(pattern, name)]

        uses = {
            name: [source for used in names_in(terms) for source in sources(used)]
            for name, terms in parsed.items()
        }
        try:
            order = list(TopologicalSorter(uses).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise BadInput(f"{places[cycle[0]]}: a cycle, {' uses '.join(cycle)}.") from None
        for name in order:
            if name in patterns:
                self._row_outputs(name, parsed[name], places[name])
            else:
                self.define(name, self._build(parsed[name], places[name], "", {}), places[name])
        return {name: self._defined[name] for name in formulas if name not in patterns}

    def formula(self, text: str, place: str) -> int:
        return self._build(parse(text, place, self._known), place, "", {})

    def _row_outputs(self, pattern: str, terms: Sequence[Term], place: str) -> None:
        names = [term.text for term in terms if term.kind == "name"]
        rows = self._families.add(pattern, names, place)
        for name, row in rows.items():
            self.define(name, self._build(terms, f"risk.outputs.{name}", "", row, place), place)
        # An output that is nothing but an event says plainly that each row has its own.
        if terms[-1].text not in ("bernoulli", "poisson"):
            self._look_for_common_causes(terms, rows, place)

    def _build(
        self,
        terms: Sequence[Term],
        place: str,
        scope: str,
        row: Mapping[str, str | float],
        shared_place: str = "",
    ) -> int:
        """The rows of an output have a place each, and share the sums in it at `shared_place`."""
        stack: list[tuple[int, str]] = []
        seen = Counter[str]()
        for term in terms:
            # The stream's name, so that events in other formulas never disturb this one's.
            seen[term.text] += 1
            stream = f"{scope}/{term.text} {seen[term.text]}"
            if term.kind == "sum":
                where = shared_place or place
                stack.append((self._family_sum(term.body, where, where + stream), "sum(…)"))
            elif term.kind == "operation":
                arguments, texts = zip(*stack[-term.arity :], strict=True)
                step = self._operation(term.text, list(arguments), place, place + stream)
                self._entitle(step, term.text, texts)
                stack[-term.arity :] = [(step, "…")]
            elif term.kind == "number":
                value = float(term.text.replace("_", ""))
                stack.append((self._graph.constant(value, place), term.text))
            else:
                name = row.get(term.text, term.text)
                stack.append((self._resolve(name, place), str(name)))
        return stack[0][0]

    def _entitle(self, index: int, operation: str, texts: Sequence[str]) -> None:
        step = self._graph.steps[index]
        if step.is_event or operation in COMPARISONS:
            title = f"{operation}({texts[0]})" if step.is_event else f" {operation} ".join(texts)
            self._graph.steps[index] = replace(step, title=title)

    def _family_sum(self, body: Sequence[Term], place: str, stream: str) -> int:
        if stream not in self._sums:
            graph, rows = self._graph, self._families.rows(names_in(tuple(body)), place)
            terms = [
                graph.row_term(
                    register_row(self._families.by_id[name]),
                    self._build(body, place, f"/{stream}/{name}", row),
                    place,
                )
                for name, row in rows.items()
            ]
            self._sums[stream] = graph.total(terms, place)
            graph.sums[self._sums[stream]] = terms
            self._look_for_common_causes(body, rows, place)
        return self._sums[stream]

    def _look_for_common_causes(
        self, terms: Sequence[Term], rows: Mapping[str, Mapping[str, str | float]], place: str
    ) -> None:
        first, *others = rows.values()
        if others:
            drawn = {
                pattern
                for pattern, name in first.items()
                if name in self._defined and self._graph.steps[self._defined[str(name)]].chance
            }
            self.warnings += common_causes(terms, first.keys(), drawn, place)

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
