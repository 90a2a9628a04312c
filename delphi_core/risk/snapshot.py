"""All that a risk run rests on, as one text from which it can be run again."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pydantic import TypeAdapter

from delphi_core.files.text import read_bytes
from delphi_core.plain import json_ready
from delphi_core.risk.inputs import RiskInput, WeightedDistribution
from delphi_core.risk.risk_model import RiskModel, load_model
from delphi_core.risk.risk_result import Estimate
from delphi_core.stats.distribution import Belief, Pert
from delphi_core.stats.support import Support
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.row_sums import columns_in
from delphi_core.study.values import Quantity

# Raise this whenever the same model, inputs and seed would give other numbers.
# Runs by method 1 stored no model.
RISK_METHOD = 2


@dataclass(frozen=True)
class StoredDistribution:
    kind: Literal["percentiles", "pert"]
    weight: float
    values: tuple[float, ...]
    levels: tuple[float, ...] = ()
    # Its bounds that are finite, and its scale.
    support: dict[str, Any] | None = None

    def restored(self) -> WeightedDistribution:
        if self.kind == "pert":
            return WeightedDistribution(Pert(*self.values), self.weight)
        belief = Belief(self.values, Support(**self.support or {}), self.levels)
        return WeightedDistribution(belief, self.weight)


@dataclass(frozen=True)
class StoredInput:
    estimate: Estimate
    result_id: str | None
    root: str
    panel: str | None
    experts: dict[str, StoredDistribution]


@dataclass(frozen=True)
class Snapshot:
    # With each file as its name and content.
    section: dict[str, Any]
    # Every quantity's family, and those of its row's cells that an id or a formula uses.
    quantities: dict[str, tuple[str | None, dict[str, str]]]
    inputs: dict[str, StoredInput]

    @cached_property
    def text(self) -> str:
        return json.dumps(json_ready(self), separators=(",", ":"))

    @property
    def distributions(self) -> dict[str, RiskInput]:
        return {
            name: {label: each.restored() for label, each in stored.experts.items()}
            for name, stored in self.inputs.items()
        }

    def has_the_rows_of(self, quantities: Iterable[Quantity]) -> bool:
        """Whether the families that the run used have no new row, and no new cell that it used."""
        families = {self.quantities[name][0] for name in self.inputs} - {None}
        return all(
            one.id in self.quantities
            and self.quantities[one.id][1].items() <= one.attributes.items()
            for one in quantities
            if one.family in families
        )

    def model(self) -> RiskModel:
        panels = {name: stored.panel for name, stored in self.inputs.items()}
        quantities = [
            Quantity(name, "", family=family, attributes=cells, panel=panels.get(name))
            for name, (family, cells) in self.quantities.items()
        ]
        with TemporaryDirectory() as folder:
            written: list[Path] = []

            def write(file: Mapping[str, str]) -> Path:
                written.append(Path(folder, f"{len(written)}-{Path(file['name']).name}"))
                written[-1].write_bytes(file["content"].encode(errors="surrogateescape"))
                return written[-1]

            section = RiskSection.model_validate(_with_files(self.section, write))
            model = load_model(section, quantities)
        return replace(model, roots={name: stored.root for name, stored in self.inputs.items()})


def read_snapshot(text: str) -> Snapshot:
    return TypeAdapter(Snapshot).validate_python(json.loads(text))


def take_snapshot(
    model: RiskModel,
    quantities: Sequence[Quantity],
    inputs: Mapping[str, RiskInput],
    estimates: Iterable[Estimate],
    result_ids: Mapping[str, str | None],
) -> Snapshot:
    def read(path: Path) -> dict[str, str]:
        return {"name": path.name, "content": read_bytes(path).decode(errors="surrogateescape")}

    section = model.section
    options = section.decision.options.values() if section.decision else ()
    families = {quantity.family or "" for quantity in quantities}
    texts = [*section.outputs, *section.outputs.values(), *options, *families]
    columns = set[str]().union(*map(columns_in, texts))
    return Snapshot(
        section=json_ready(_with_files(section.model_dump(exclude_none=True), read)),
        quantities={
            one.id: (one.family, {k: cell for k, cell in one.attributes.items() if k in columns})
            for one in quantities
        },
        inputs={
            name: StoredInput(
                replace(estimate, warnings=()),
                result_ids[name],
                model.roots[name],
                model.panels.get(name),
                stored_experts(inputs[name]),
            )
            for estimate in estimates
            for name in [estimate.quantity]
        },
    )


def stored_experts(members: RiskInput) -> dict[str, StoredDistribution]:
    return {label: _stored(member) for label, member in members.items()}


def _stored(member: WeightedDistribution) -> StoredDistribution:
    shape = member.distribution
    if isinstance(shape, Pert):
        return StoredDistribution("pert", member.weight, (shape.minimum, shape.mode, shape.maximum))
    assert isinstance(shape, Belief)
    support = {key: value for key, value in json_ready(shape.support).items() if value is not None}
    return StoredDistribution("percentiles", member.weight, shape.values, shape.levels, support)


def _with_files(section: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    trees, network = section.get("fault_tree", ()), section.get("network")
    return {**section, "fault_tree": [*map(change, trees)], "network": network and change(network)}
