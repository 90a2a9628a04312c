"""Reads a user's table of known values, for calibration and sensitivity."""

from collections.abc import Sequence
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.evaluation import columns
from delphi_core.evaluation.columns import one_text, rows_by_name
from delphi_core.evaluation.datasets import Benchmark, Described, KnownCell
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Row, read_table
from delphi_core.stats.support import Support
from delphi_core.study.units import number_in

MAX_VALUES = 500
_SUMMARIES = ("total", "grand total", "sum", "average", "mean")
_REQUIRED = ("subject", "value")
_OPTIONAL = ("description", "aliases", "task", "task_description", "dataset", "dataset_description")


def read_benchmark_table(path: Path, encoding: str = "utf-8") -> Benchmark:
    table = read_table(path, required=_REQUIRED, encoding=encoding)
    columns.check_header(table, (*_REQUIRED, *_OPTIONAL, *columns.SHARED_COLUMNS))
    rows = table.rows
    if len(rows) > MAX_VALUES:
        raise BadInput(
            f"{path}: {len(rows):,} values are over the limit of {MAX_VALUES} for leave-one-out, "
            "which puts the whole table in a prompt once for each value. Use a random sample."
        )
    unit, support = columns.common_support(table)
    subjects = rows_by_name(rows, "subject")
    tasks = rows_by_name(rows, "task") if any(row.text("task") for row in rows) else {}
    task_at = {row.position: task for task, own in tasks.items() for row in own}

    cells: dict[str, KnownCell] = {}
    for subject, own in subjects.items():
        if subject.casefold() in _SUMMARIES:
            raise own[0].error("subject", "a summary row would give the values away. Delete it")
        for row in own:
            cell = KnownCell(subject, task_at.get(row.position, ""), _value(row, unit, support))
            if cells.setdefault(cell.id, cell) is not cell:
                raise row.error("subject", f"{quoted(cell.id)} already has a value. Keep one row")
    for task, own in (tasks or {"": rows}).items():
        if len(own) < 2:
            column = "task" if task else "subject"
            raise own[0].error(column, "this has the only value, so no other can help estimate it")

    return Benchmark(
        name=path.stem,
        about=Described(one_text(rows, "dataset"), one_text(rows, "dataset_description")),
        subjects=tuple(
            Described(name, one_text(own, "description"), _aliases(own))
            for name, own in subjects.items()
        ),
        tasks=tuple(
            Described(name, one_text(own, "task_description")) for name, own in tasks.items()
        ),
        cells=tuple(cells.values()),
        unit=unit,
        support=support,
        published=columns.published(table),
    )


def _value(row: Row, unit: str, support: Support) -> float:
    value = number_in(row, "value", unit)
    if value is None:
        raise row.error("value", "the cell is empty. Leave out a row whose value is not known")
    if value not in support:
        raise row.error("value", f"the value must be {support.describe()}, not {value:.15g}")
    return value


def _aliases(rows: Sequence[Row]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, one_text(rows, "aliases").split("|"))))
