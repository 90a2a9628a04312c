"""Builds the studies in which a panel estimates each known value from all the others.

A prompt depends on the hidden value in no way: not through the order of rows, a label or a bound.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from delphi_core.evaluation.answers import evaluation_study_name, unweighted_by_truth
from delphi_core.evaluation.datasets import Benchmark, Described, KnownCell
from delphi_core.evaluation.withholding import WITHHELD, name_pattern, without_values
from delphi_core.formatting import PROBABILITY
from delphi_core.hashing import text_hash
from delphi_core.stats.scoring import settled
from delphi_core.study.seating import letter_label
from delphi_core.study.values import Evidence, Panel, Quantity, Study

# Whether a condition names and describes the benchmark with its tasks, and the subjects.
_SHOWS = {
    "none": (False, False),
    "benchmark": (True, False),
    "model": (False, True),
    "full": (True, True),
}
CONDITIONS = tuple(_SHOWS)
TABLE_EVIDENCE = "table"


def experiment_name(condition: str) -> str:
    return f"leave-one-out/{condition}"


def conditions_of(benchmark: Benchmark) -> tuple[str, ...]:
    """With nothing to tell about the data set, the two middle conditions repeat the outer ones."""
    has_more = benchmark.about.name or benchmark.about.description or benchmark.tasks
    return CONDITIONS if has_more else ("none", "full")


def calibration_studies(
    benchmarks: Sequence[Benchmark], panel: Panel, seed: int = 0
) -> list[Study]:
    return [leave_one_out(benchmark, panel, "full", seed) for benchmark in benchmarks]


def sensitivity_studies(
    benchmarks: Sequence[Benchmark], panel: Panel, seed: int = 0
) -> list[Study]:
    """One study per benchmark and condition. Those under `full` are the calibration studies."""
    return [
        leave_one_out(benchmark, panel, condition, seed)
        for benchmark in benchmarks
        for condition in conditions_of(benchmark)
    ]


def leave_one_out(benchmark: Benchmark, panel: Panel, condition: str, seed: int = 0) -> Study:
    view = _ShownBenchmark(benchmark, condition, seed)
    return Study(
        name=evaluation_study_name(benchmark.name),
        # An expert with a memory would have seen the hidden value in the previous table.
        panel=replace(unweighted_by_truth(panel), memory="independent"),
        quantities=tuple(map(view.quantity, benchmark.cells)),
        shared_evidence=frozenset(evidence.id for evidence in view.descriptions),
        experiment=experiment_name(condition),
    )


class _ShownBenchmark:
    """A benchmark as one condition shows it."""

    def __init__(self, benchmark: Benchmark, condition: str, seed: int) -> None:
        self.benchmark, self.seed = benchmark, seed
        self.shows_benchmark, self.shows_subjects = _SHOWS[condition]
        self.values = {(cell.subject, cell.task): cell.value for cell in benchmark.cells}
        self.magnitudes = frozenset(settled(abs(value)) for value in self.values.values())
        hidden = () if self.shows_benchmark else (benchmark.about, *benchmark.tasks)
        self.hidden_names = name_pattern(
            hidden + (() if self.shows_subjects else benchmark.subjects)
        )
        # A name that is shown may itself contain one that is hidden.
        self.shown = {
            item.name: self.hidden_names.sub(WITHHELD, item.name)
            for item in (benchmark.about, *benchmark.tasks, *benchmark.subjects)
        }
        self.descriptions = self._descriptions()

    def quantity(self, hidden: KnownCell) -> Quantity:
        noun, measure, unit = self.benchmark.noun, self.benchmark.measure, self.benchmark.unit
        others = [item for item in self.benchmark.subjects if item.name != hidden.subject]
        subjects = self._labels(others, noun, self.shows_subjects, hidden)
        tasks = self._labels(self.benchmark.tasks, "task", self.shows_benchmark, hidden) or {"": ""}
        target = self.shown[hidden.subject] if self.shows_subjects else f"the new {noun}"

        unit_note = "as a fraction from 0 to 1" if unit == PROBABILITY else f"in {unit}"
        lines = [f"The {measure} of other {noun}s, {unit_note}, in random order:"]
        lines += [f"{label}: {self._row(name, tasks)}" for name, label in subjects.items()]
        rest = {name: label for name, label in tasks.items() if name != hidden.task}
        if known := self._row(hidden.subject, rest):
            lines += ["", f"Also known, for {target}: {known}"]

        on_task = f" on {tasks[hidden.task]}" if hidden.task else ""
        return Quantity(
            id=hidden.id,
            question=f"What is the {measure} of {target}{on_task}?",
            unit=unit,
            support=self.benchmark.support,
            evidence=(*self.descriptions, Evidence(TABLE_EVIDENCE, "\n".join(lines))),
            known=hidden.value,
        )

    def _descriptions(self) -> tuple[Evidence, ...]:
        benchmark = self.benchmark
        background = [benchmark.about, *self._shuffled(benchmark.tasks)]
        subjects = [item for item in self._shuffled(benchmark.subjects) if item.description]
        sections = {
            "background": background if self.shows_benchmark else [],
            f"{benchmark.noun}s": subjects if self.shows_subjects else [],
        }
        texts = {id: "\n".join(map(self._line, items)).strip() for id, items in sections.items()}
        return tuple(Evidence(id, text) for id, text in texts.items() if text)

    def _line(self, item: Described) -> str:
        values = self.magnitudes
        if self.benchmark.unit == PROBABILITY:
            # A subject's own description may give its rate in percent with no sign: "scored 17.5".
            own = (value for (subject, _), value in self.values.items() if subject == item.name)
            values |= {settled(100 * value) for value in own}
        description = without_values(self.hidden_names.sub(WITHHELD, item.description), values)
        return ": ".join(filter(None, (self.shown[item.name], description)))

    def _labels(
        self, items: Iterable[Described], noun: str, named: bool, hidden: KnownCell
    ) -> dict[str, str]:
        """Names in an order drawn for this cell, the same in every condition, with their labels."""
        return {
            item.name: self.shown[item.name] if named else f"{noun.title()} {letter_label(place)}"
            for place, item in enumerate(self._shuffled(items, hidden.id))
        }

    def _shuffled(self, items: Iterable[Described], draw: str = "") -> list[Described]:
        # Sorting by a hash gives one order whatever the file's order or Python's version.
        return sorted(items, key=lambda item: text_hash(f"{self.seed}\n{draw}\n{item.name}"))

    def _row(self, subject: str, tasks: dict[str, str]) -> str:
        return ", ".join(
            f"{label} {self.values[subject, task]:.12g}".lstrip()
            for task, label in tasks.items()
            if (subject, task) in self.values
        )
