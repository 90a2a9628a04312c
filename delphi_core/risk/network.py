"""A Bayesian network as part of a risk model: exact posteriors for all draws at once."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from delphi_core.errors import BadInput, require_among
from delphi_core.risk.bif import MAX_TABLE_CELLS, read_network
from delphi_core.risk.simulation import require_probability
from delphi_core.stats.distribution import Floats
from delphi_core.study.risk_section import RiskSection

MAX_OPERATIONS = 20_000_000_000
_VALUES_AT_ONCE = 1 << 21
_PLANNED_DRAWS = 1_000
_CELLS = "risk.cells"

ParentStates = tuple[int, ...]


class NetworkModel:
    def __init__(self, path: Path, section: RiskSection, quantities: Collection[str]) -> None:
        self.network = network = read_network(path)
        self._observed = {
            name: network.state_index(name, state, "observe")
            for name, state in section.observe.items()
        }
        for name in section.queries:
            network.variable(name, "risk.queries")
        self.queries = section.queries or [n for n in network.variables if n not in self._observed]
        # The quantity in each filled cell, by variable, row and state.
        self.filled: dict[str, dict[ParentStates, dict[int, str]]] = {}
        for cell in section.cells:
            require_among(cell.quantity, quantities, f"{_CELLS}: there is no quantity")
            self._fill(cell.quantity, cell.variable, cell.state, cell.parents)

    def _fill(self, quantity: str, name: str, state: str, given: Mapping[str, str]) -> None:
        place = f"{_CELLS}, {quantity}"
        variable = self.network.variable(name, place)
        if set(given) != set(variable.parents):
            wanted = ", ".join(variable.parents) or "it has none"
            raise BadInput(f"{place}: `parents` needs a state for each parent of {name}: {wanted}.")
        row = tuple(self.network.state_index(each, given[each], place) for each in variable.parents)
        cells = self.filled.setdefault(name, {}).setdefault(row, {})
        index = self.network.state_index(name, state, place)
        if index in cells:
            raise BadInput(f"{place}: {cells[index]} fills this cell already.")
        cells[index] = quantity
        if len(cells) == len(variable.states):
            raise BadInput(f"{place}: leave one cell of the row unfilled, to take the remainder.")

    def quantities_for(self, name: str) -> list[str]:
        """The quantities that the variable's posterior may depend on."""
        rows = (row for each in self._relevant(name) for row in self.filled.get(each, {}).values())
        return sorted({quantity for row in rows for quantity in row.values()})

    def posterior(self, name: str, *draws: Floats) -> Floats:
        """P(variable | observations), a row for each state. Takes the draws of `quantities_for`.

        The product of the tables, summed over all other variables and normalised: variable
        elimination (Zhang and Poole 1994), in the order that opt_einsum finds. With P(ill) = 0.01
        and a test that is right 90% of the time, P(ill | positive) = 0.009 / 0.108 = 0.083.
        """
        drawn = dict(zip(self.quantities_for(name), draws, strict=True))
        for quantity, values in drawn.items():
            require_probability(values, f"{_CELLS}, {quantity}", "this quantity")
        joint = self._joint(name, drawn)
        evidence = joint.sum(axis=0)
        if not (evidence > 1e-300).all():
            raise BadInput(f"observe: these observations are impossible in {self.network.path}.")
        if name in self._observed:
            return np.eye(len(self.network.variables[name].states))[:, [self._observed[name]]]
        return np.asarray(joint / evidence)

    def _relevant(self, name: str) -> list[str]:
        """Tables that are no ancestor of the query or an observation sum to one, and drop out."""
        reached: dict[str, None] = {}
        pending = [name, *self._observed]
        while pending:
            if (each := pending.pop()) not in reached:
                reached[each] = None
                pending += self.network.variables[each].parents
        return list(reached)

    def _joint(self, name: str, drawn: Mapping[str, Floats]) -> Floats:
        import opt_einsum

        variables, relevant = self.network.variables, self._relevant(name)
        free = [each for each in relevant if each not in self._observed]
        axis = {each: opt_einsum.get_symbol(number) for number, each in enumerate(free, start=1)}
        by_draw = opt_einsum.get_symbol(0)
        terms = [
            (by_draw if each in self.filled else "")
            + "".join(axis.get(member, "") for member in (*variables[each].parents, each))
            for each in relevant
        ]
        equation = f"{','.join(terms)}->{axis.get(name, '')}{by_draw if drawn else ''}"
        draws = max(map(len, drawn.values()), default=1)
        sizes = {axis[each]: len(variables[each].states) for each in free}
        sizes[by_draw] = planned = min(draws, _PLANNED_DRAWS)
        shapes = [tuple(sizes[symbol] for symbol in term) for term in terms]
        order, plan = opt_einsum.contract_path(equation, *shapes, shapes=True, optimize="greedy")
        tables = [planned * variables[each].table.size for each in relevant if each in self.filled]
        largest = max([int(plan.largest_intermediate), *tables])
        at_once = min(max(planned * _VALUES_AT_ONCE // largest, 1), 10 * planned)
        operations = int(plan.opt_cost) * draws // planned
        if plan.largest_intermediate > MAX_TABLE_CELLS or operations > MAX_OPERATIONS:
            raise BadInput(
                f"{self.network.path}, variable {name}: exact inference is over the limit of "
                f"{MAX_TABLE_CELLS:,} cells in a table or {MAX_OPERATIONS:,} operations."
            )
        contract = opt_einsum.contract_expression(equation, *shapes, optimize=order)
        parts = []
        for first in range(0, draws, at_once):
            part = {quantity: values[first : first + at_once] for quantity, values in drawn.items()}
            joint = contract(*(self._table(each, part) for each in relevant))
            parts.append(np.reshape(joint, (-1, min(at_once, draws - first))))
        return np.concatenate(parts, axis=1)

    def _table(self, name: str, drawn: Mapping[str, Floats]) -> Floats:
        """The variable's table at the observed states, led by an axis of draws if it is filled."""
        variable = self.network.variables[name]
        table = variable.table
        if name in self.filled:
            table = np.repeat(table[None], max(map(len, drawn.values())), axis=0)
            for row, cells in self.filled[name].items():
                values = np.array([drawn[quantity] for quantity in cells.values()]).T
                np.moveaxis(table, 0, -2)[row] = self._filled_row(name, row, list(cells), values)
        axes = (*variable.parents, name)
        states: tuple[int | slice, ...] = tuple(self._observed.get(n, slice(None)) for n in axes)
        return np.asarray(table[..., *states])

    def _filled_row(
        self, name: str, row: ParentStates, states: Sequence[int], values: Floats
    ) -> Floats:
        """The other cells share what is left, in the proportions that the file gives them."""
        shares = self.network.variables[name].table[row].copy()
        shares[states] = 0
        if not shares.any():
            if len(shares) - len(states) > 1:
                raise BadInput(
                    f"{_CELLS}: the unfilled cells in a row of {name} are all 0 in the file, which "
                    "does not say how they share the remainder."
                )
            shares[np.delete(np.arange(len(shares)), states)] = 1
        totals = values.sum(axis=1, keepdims=True)
        filled: Floats = np.maximum(1 - totals, 0) * shares / shares.sum()
        filled[:, states] = values / np.maximum(totals, 1)
        return filled
