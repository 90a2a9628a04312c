"""What the judge finds of one quantity."""

from dataclasses import dataclass
from typing import Literal

from delphi_core.estimates.approval import ApprovalRecord
from delphi_core.estimates.result import ResultRecord
from delphi_core.estimates.reuse import Choice
from delphi_core.estimates.sightings import Vetted
from delphi_core.library.librarian import Selection
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.steps import Wait
from delphi_core.protocol.transcript import FailureRecord
from delphi_core.study.values import Quantity


@dataclass(frozen=True)
class Ruling:
    state: Literal["current", "stale", "waiting", "failed"]
    # Empty if it is current.
    reason: str
    # The numbers that may be used. A given value or an override needs no run to take effect.
    result: ResultRecord | None
    # The quantity's last, whether or not it still holds.
    approval: ApprovalRecord | None = None
    # The people whose answers are due.
    wait: Wait | None = None
    # For a result that stays in force while people join its panel, how far that has come.
    meanwhile: str = ""

    @property
    def is_approved(self) -> bool:
        current = self.result if self.state == "current" else None
        return self.approval is not None and self.approval.holds_for(current)


@dataclass(frozen=True)
class Standing:
    """How far a quantity has come.

    `settled` has a result; `open` has a next step; `unread` needs the reader first, and `blocked`
    another quantity.
    """

    stage: Literal["settled", "open", "unread", "waiting", "failed", "blocked"]
    vetted: Vetted
    brief: Brief
    stored: ResultRecord | None
    # None without a library.
    selection: Selection | None = None
    choice: Choice | None = None
    # What should be stored. It is `stored` itself if that needs no change.
    result: ResultRecord | None = None
    problem: str = ""
    # What its `failed` stage rests on, if that was a call.
    failure: FailureRecord | None = None
    blocker: str | None = None
    # It has failed for a reason that waiting will not cure, so others can go on without it.
    is_abandoned: bool = False
    # It is asked again, but nothing that is stored depends on the outcome unless it succeeds.
    is_second_try: bool = False
    # The people whose answers are due. Under `wait_for_humans: named`, a settled one may have some.
    wait: Wait | None = None
    # The elicitation that those people are joining, while `choice` is that of the result in force.
    sitting: Choice | None = None

    @property
    def quantity(self) -> Quantity:
        return self.vetted.quantity

    @property
    def is_answered(self) -> bool:
        return self.choice is not None and self.choice.is_complete

    @property
    def needs_calls(self) -> bool:
        return self.stage in ("open", "unread")

    @property
    def is_over(self) -> bool:
        return self.is_answered or self.is_abandoned

    @property
    def is_current(self) -> bool:
        return bool(self.stored and self.result and self.stored.basis == self.result.basis)
