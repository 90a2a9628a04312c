"""A named person's acceptance of a result."""

from collections.abc import Iterable
from dataclasses import dataclass

from delphi_core.estimates.result import ResultRecord
from delphi_core.store.codec import Record


@dataclass(frozen=True, kw_only=True)
class ApprovalRecord(Record):
    """The name is recorded as it was typed. Nothing authenticates it."""

    TABLE = "approvals"
    study: str
    quantity: str
    result_id: str
    approved_by: str
    note: str | None

    def holds_for(self, current: ResultRecord | None) -> bool:
        """`current` is the quantity's stored result, unless that is stale or there is none."""
        return current is not None and current.result_id == self.result_id


def last_approvals(oldest_first: Iterable[ApprovalRecord]) -> dict[str, ApprovalRecord]:
    return {approval.quantity: approval for approval in oldest_first}
