"""Reads from the warehouse what a panel made of an experiment."""

from collections import defaultdict

from delphi_core.engine.outcomes import RunResult
from delphi_core.evaluation.runs import Answer, Judgement, NoAnswer, Run
from delphi_core.store.warehouse import Connection
from delphi_core.study.values import Study

_JUDGEMENTS = """
    SELECT
        elicitation_id, if(kind = 'person', expert || ' (person)', expert) AS label, round, low,
        estimate, high, coalesce(rationale, ''), coalesce(evidence_ids, [])
    FROM judgements WHERE list_contains($1::VARCHAR[], elicitation_id) ORDER BY round, label"""
_RESULTS = """
    SELECT quantity, elicitation_id, estimate, p05, p95, ci_low, ci_high
    FROM results WHERE study = $1 AND experiment = $2 ORDER BY seq"""


def stored_run(db: Connection, study: Study, result: RunResult) -> Run:
    """The run says which elicitations count: the same experiment may hold other models' too."""
    judgements = defaultdict(list)
    elicitations = [quantity.elicitation_id for quantity in result.quantities]
    for id, *fields, cited in db.execute(_JUDGEMENTS, [elicitations]).fetchall():
        judgements[id].append(Judgement(*fields, cited=tuple(cited)))  # type: ignore[misc]
    rows = db.execute(_RESULTS, [study.name, study.experiment]).fetchall()
    latest = {
        (name, id): Answer(estimate, p05, p95, ci_low, ci_high, tuple(judgements[id]))
        for name, id, estimate, p05, p95, ci_low, ci_high in rows
    }
    outcomes: dict[str, Answer | NoAnswer] = {}
    for quantity in result.quantities:
        if quantity.estimate is None:
            outcomes[quantity.quantity] = NoAnswer(quantity.reason)
        elif answer := latest.get((quantity.quantity, quantity.elicitation_id)):
            outcomes[quantity.quantity] = answer
    return Run(study, outcomes)
