"""Records that a person accepts the results in force."""

from collections.abc import Collection

from delphi_core.errors import BadInput
from delphi_core.estimates.approval import ApprovalRecord
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.result import MarkRecord, ResultRecord
from delphi_core.formatting import abridged
from delphi_core.store.codec import now
from delphi_core.store.journal import Journal

_MOST_NAMED = 20


def approvable(judge: Judge, names: Collection[str]) -> list[ResultRecord]:
    """These quantities' results, in the study's order. Raises unless all of them are current."""
    results, refused = [], []
    for name in (name for name in judge.study.by_id if name in names):
        ruling = judge.rule(name)
        if ruling.state == "current" and ruling.result:
            results.append(ruling.result)
        else:
            state = "has failed" if ruling.state == "failed" else f"is {ruling.state}"
            refused.append(f"{name} {state}: {ruling.reason}")
    if refused:
        raise BadInput(
            "only current results can be approved, so nothing was. Run the study first, with the "
            "same --model, or name the other quantities:\n  "
            + "\n  ".join(abridged(refused, _MOST_NAMED))
        )
    return results


def record_approvals(
    journal: Journal, results: Collection[ResultRecord], by: str, note: str | None
) -> list[ApprovalRecord]:
    time = now()
    approvals = [
        ApprovalRecord(
            study=result.study,
            quantity=result.quantity,
            result_id=result.result_id,
            approved_by=by,
            note=note,
            recorded_at=time,
        )
        for result in results
    ]
    with journal.transaction():
        for name in (result.result_id for result in results):
            # The files may have been changed back since a run found the result stale.
            mark = journal.last(MarkRecord, result_id=name)
            if mark and mark.status == "outdated":
                reason = "its inputs are as they were"
                journal.append(
                    MarkRecord(
                        result_id=name, status="current", reason=reason, run_id="", recorded_at=time
                    )
                )
        journal.append(*approvals)
    return approvals
