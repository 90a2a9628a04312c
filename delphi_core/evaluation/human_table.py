"""Reads a user's own human panels, for alignment and the persona ablation."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.evaluation import columns
from delphi_core.evaluation.columns import one_text, rows_by_name
from delphi_core.evaluation.datasets import HumanStudy
from delphi_core.files.cells import quoted
from delphi_core.files.tables import Table, read_table
from delphi_core.study.people import MEDIAN, judgements_in
from delphi_core.study.values import Evidence, Quantity

MAX_QUESTIONS = 50
_REQUIRED = ("quantity", "expert", "question")
_OPTIONAL = ("group", "round", "description", "context")


def read_human_table(path: Path, encoding: str = "utf-8") -> HumanStudy:
    """Read a judgements table that also has each `question`, and each person's `group`."""
    table = read_table(path, required=_REQUIRED, encoding=encoding)
    columns.check_header(table, (*_REQUIRED, *_OPTIONAL, *columns.SHARED_COLUMNS))
    quantities = _quantities(table)
    has_groups = any(row.text("group") for row in table.rows)
    groups = rows_by_name(table.rows, "group") if has_groups else {"panel": table.rows}
    return HumanStudy(
        name=path.stem,
        context=one_text(table.rows, "context"),
        quantities=tuple({item.id: item for item in quantities.values()}.values()),
        estimates={
            group: _last_estimates(replace(table, rows=rows), group, quantities)
            for group, rows in sorted(groups.items())
        },
        published=columns.published(table),
    )


def _quantities(table: Table) -> dict[str, Quantity]:
    """The quantities in order of first appearance, under each spelling of their ids."""
    unit, support = columns.common_support(table)
    by_id = rows_by_name(table.rows, "quantity")
    if len(by_id) > MAX_QUESTIONS:
        raise BadInput(
            f"{table.path}: {len(by_id):,} questions are over the limit of {MAX_QUESTIONS} for "
            "alignment, in which each prompt recalls all the earlier questions."
        )
    quantities: dict[str, Quantity] = {}
    for id, rows in by_id.items():
        question = one_text(rows, "question")
        if not question:
            raise rows[0].error("question", f"no row gives the question for {quoted(id)}")
        description = one_text(rows, "description")
        evidence = (Evidence("description", description),) if description else ()
        quantity = Quantity(id, question, unit, support, evidence)
        quantities.update({row.text("quantity"): quantity for row in rows})
    return quantities


def _last_estimates(
    table: Table, group: str, quantities: Mapping[str, Quantity]
) -> dict[str, tuple[float, ...]]:
    last: dict[str, dict[str, float]] = {item.id: {} for item in quantities.values()}
    for judgement in sorted(judgements_in(table, quantities), key=lambda item: item.round):
        if judgement.values:
            median = judgement.values[judgement.levels.index(MEDIAN)]
            last[judgement.quantity][judgement.expert] = median
    for id, answers in last.items():
        if not answers:
            raise BadInput(
                f"{table.path}: nobody in the group {quoted(group)} answered {quoted(id)}. "
                "Panels are compared on the same questions, so add an answer or drop the question."
            )
    return {id: tuple(answers.values()) for id, answers in last.items()}
