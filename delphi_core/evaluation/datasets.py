"""The data that a panel is evaluated on, and the sets that ship with the package."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Any

import yaml

from delphi_core.errors import BadInput, suggestion
from delphi_core.formatting import PROBABILITY
from delphi_core.hashing import digest
from delphi_core.stats.scoring import settled
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from delphi_core.study.values import Evidence, Quantity

BENCHMARKS = ("bountybench", "cybench", "cybergym")


@dataclass(frozen=True)
class Described:
    """Something with a name. Its aliases, such as its maker, are hidden whenever the name is."""

    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class KnownCell:
    """A known value. The task is empty in a table with one value per subject."""

    subject: str
    task: str
    value: float

    @property
    def id(self) -> str:
        return f"{self.subject} / {self.task}" if self.task else self.subject


@dataclass(frozen=True)
class Benchmark:
    """Known values of subjects, such as agents, on one or more tasks."""

    name: str
    about: Described
    subjects: tuple[Described, ...]
    tasks: tuple[Described, ...]
    cells: tuple[KnownCell, ...]
    unit: str = PROBABILITY
    support: Support = PROBABILITY_SUPPORT
    published: date | None = None
    # What prompts call a subject and a value.
    noun: str = "subject"
    measure: str = "value"
    # The attempts behind each success rate, which the additive baseline needs.
    trials: int | None = None

    @property
    def values_hash(self) -> str:
        """Tells whether a stored test was of these values, whatever their file is called."""
        return digest(sorted((cell.id, cell.value) for cell in self.cells))


@dataclass(frozen=True)
class HumanStudy:
    """Questions in the order asked, all in one unit, with what human panels answered."""

    name: str
    context: str
    quantities: tuple[Quantity, ...]
    # By group, then by quantity: each person's last estimate.
    estimates: Mapping[str, Mapping[str, tuple[float, ...]]]
    published: date | None = None

    @property
    def unit(self) -> str:
        return self.quantities[0].unit


def load_benchmark(name: str) -> Benchmark:
    if name not in BENCHMARKS:
        raise BadInput(
            f"--benchmark: {name!r} is none of {', '.join(BENCHMARKS)}."
            + suggestion(name.lower(), BENCHMARKS)
        )
    data = _packaged(f"benchmarks/{name}.yaml")
    tasks = tuple(Described(*task) for task in data.get("tasks", {}).items())
    return Benchmark(
        name=name,
        about=_described(data),
        subjects=tuple(map(_described, data["agents"])),
        tasks=tasks,
        cells=tuple(
            KnownCell(agent["name"], task, settled(percent / 100))
            for agent in data["agents"]
            for task, percent in (agent["percent"] if tasks else {"": agent["percent"]}).items()
        ),
        published=data["published"],
        noun="agent",
        measure="success rate",
        trials=data.get("trials"),
    )


def load_human_study() -> HumanStudy:
    """The five malware questions of Murray et al. 2025, with human panels A and B."""
    data = _packaged("human_panels.yaml")
    estimates: dict[str, dict[str, tuple[float, ...]]] = {}
    for task in data["tasks"]:
        for group, experts in task["percent"].items():
            last = tuple(settled(rounds[-1] / 100) for rounds in experts.values())
            estimates.setdefault(group, {})[task["name"]] = last
    quantities = tuple(
        Quantity(
            id=task["name"],
            question=data["question"].format(task=task["name"]),
            evidence=(Evidence("puzzle", f"{task['name']}: {task['description']}"),),
        )
        for task in data["tasks"]
    )
    return HumanStudy("murray2025", data["context"], quantities, estimates, data["published"])


def _packaged(path: str) -> Any:
    return yaml.safe_load(files("delphi_data").joinpath(path).read_bytes())


def _described(entry: Mapping[str, Any]) -> Described:
    return Described(entry["name"], entry["description"], tuple(entry.get("aliases", ())))
