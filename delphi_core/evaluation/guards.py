"""The data-quality suites for what goes into an evaluation and what comes out."""

from collections.abc import Sequence

import polars

from delphi_core.audit.rules import NAME, Suite, ascending, between, present, row_count, unique
from delphi_core.audit.suites import result_suites
from delphi_core.engine.outcomes import RunResult
from delphi_core.evaluation.experiments import Evaluation, EvaluationPlan
from delphi_core.store.warehouse import Connection

_RANGES: dict[str, tuple[float, float | None]] = {
    **dict.fromkeys(("pearson", "spearman"), (-1, 1)),
    **dict.fromkeys(("coverage", "coverage_p", "cites_evidence", "cites_descriptions"), (0, 1)),
    **dict.fromkeys(("mae", "mad", "interval_score", "effective_experts"), (0, None)),
    **dict.fromkeys(("scaled_error", "scaled_interval_score", "recalled"), (0, None)),
    "brier": (0, 1),
}


def input_suites(plan: EvaluationPlan) -> list[Suite]:
    table = polars.DataFrame(
        [(t.name, t.support.lower, t.value, t.support.upper) for t in plan.truths],
        schema={NAME: str, "lower": float, "value": float, "upper": float},
        orient="row",
    )
    rules = [
        row_count("there are values to compare with", 1),
        unique("each value is given once"),
        *present("value"),
        *ascending("lower", "value", "upper"),
    ]
    return [Suite("known values", table, rules)]


def answer_suites(db: Connection, results: Sequence[RunResult]) -> list[Suite]:
    """Some questions may fail, and are then counted. All of them may not."""
    asked = [(result.study, quantity) for result in results for quantity in result.quantities]
    answered = [(study, q) for study, q in asked if q.estimate is not None and q.elicitation_id]
    found = db.execute("SELECT elicitation_id, count(*) FROM results GROUP BY ALL").fetchall()
    stored = dict(found)
    table = polars.DataFrame(
        [(f"{study} · {q.quantity}", stored.get(q.elicitation_id, 0)) for study, q in answered],
        schema={NAME: str, "results": int},
        orient="row",
    )
    why = next((f" ({q.quantity}: {q.reason})" for _, q in asked if q.estimate is None), "")
    rules = [
        row_count(f"the panel gave a result for some question{why}", 1),
        between("each answer's result is in the warehouse", "results", 1, None),
    ]
    return [Suite("answers", table, rules), *result_suites(db, [r.study for r in results])]


def score_suites(result: Evaluation) -> list[Suite]:
    rows = []
    for row in result.metrics():
        name = " · ".join(filter(None, (row.dataset, row.condition, row.method, row.metric)))
        least, most = _RANGES.get(row.metric, (None, None))
        rows.append((name, least, row.value, most, row.low, row.high))
    schema = {NAME: str} | dict.fromkeys(("least", "value", "most", "low", "high"), float)
    rules = [
        row_count("there are scores", 1),
        unique("each score is given once"),
        *ascending("least", "value", "most"),
        *ascending("least", "low", "high", "most"),
    ]
    return [Suite("scores", polars.DataFrame(rows, schema=schema, orient="row"), rules)]
