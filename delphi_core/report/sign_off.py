"""Which results in force are approved, and which have changed since they were."""

from dataclasses import dataclass

from delphi_core.estimates.approval import ApprovalRecord, last_approvals
from delphi_core.estimates.moves import judge_move
from delphi_core.estimates.result import ResultRecord
from delphi_core.grouping import grouped
from delphi_core.report.state import ReportState


@dataclass(frozen=True)
class Lapse:
    approval: ApprovalRecord
    approved: ResultRecord
    # None if the quantity has been removed.
    latest: ResultRecord | None
    reason: str
    beyond_noise: bool | None


@dataclass(frozen=True)
class SignOff:
    holding: dict[str, ApprovalRecord]
    lapsed: dict[str, Lapse]
    never_approved: list[str]

    @property
    def signatures(self) -> list[list[ApprovalRecord]]:
        """The approvals that hold, by the command that gave them, newest first."""
        acts = grouped(((one.recorded_at, one.approved_by), one) for one in self.holding.values())
        return [acts[key] for key in sorted(acts, reverse=True)]


def sign_off(state: ReportState) -> SignOff:
    approvals = last_approvals(state.record.approvals)
    by_id = {result.result_id: result for result in state.record.results}
    holding, lapsed = {}, {}
    for name, approval in approvals.items():
        latest = state.results.get(name)
        if approval.holds_for(None if name in state.stale else latest):
            holding[name] = approval
        else:
            reason = latest.reason if latest else "removed from the study"
            reason = f"stale: {state.stale[name]}" if name in state.stale else reason
            approved, verdict = by_id[approval.result_id], None
            if latest and name not in state.stale:
                verdict = judge_move(approved, latest, state.record.transcripts.__getitem__)
            lapsed[name] = Lapse(approval, approved, latest, reason, verdict)
    return SignOff(holding, lapsed, [name for name in state.results if name not in approvals])
