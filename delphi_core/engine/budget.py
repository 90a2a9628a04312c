"""Keeps spending within a budget: no request is sent before its worst case is set aside.

Money goes to the jobs that began first, and a job begins only if it is likely to be finished.
"""

import asyncio
import heapq
import itertools
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from delphi_core.errors import DelphiError
from delphi_core.formatting import dollars

# What is kept back for a job under way, as a multiple of its likely cost.
MARGIN = 1.5


class OverBudget(DelphiError):
    def __init__(self, left: float, needed: float) -> None:
        super().__init__(left, needed)
        self.left, self.needed = left, needed

    def __str__(self) -> str:
        return (
            f"{dollars(max(self.left, 0))} of the budget is left, and the next call needs "
            f"{dollars(self.needed)} set aside for its worst case. A dry run says what budget "
            "would finish the study"
        )


@dataclass(frozen=True)
class Outlook:
    """What a job may cost, in USD: probably, at most, and at most in any one call."""

    likely: float = 0.0
    worst: float = 0.0
    worst_call: float = 0.0
    # The same for a first attempt, whose cap has not been doubled.
    worst_first_call: float = 0.0


@dataclass(eq=False)
class Purse:
    """One job's access to the budget. Every `reserve` is followed by a `settle`."""

    budget: "Budget"
    outlook: Outlook
    place: int
    spent: float = 0.0

    async def reserve(self, least: float, wanted: float = 0.0) -> float:
        """Wait until `least` is free, and set aside that or up to `wanted`. Return the amount."""
        return await self.budget.claim(self.place, least, max(least, wanted))

    def settle(self, reserved: float, spent: float) -> None:
        self.spent += spent
        self.budget.release(reserved, spent)


@dataclass(order=True)
class _Claim:
    place: int
    least: float
    wanted: float
    granted: "asyncio.Future[float]" = field(compare=False)


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.is_limited = limit is not None
        self.left = math.inf if limit is None else limit
        self._reserved: list[float] = []
        self._claims: list[_Claim] = []
        self._places = itertools.count()
        self._open: set[Purse] = set()
        self._closed = asyncio.Condition()
        self._refusal: OverBudget | None = None
        # Of the jobs that have ended.
        self._spent = self._foreseen = 0.0

    @asynccontextmanager
    async def purse(self, outlook: Outlook) -> AsyncIterator[Purse]:
        """Wait until there is enough for this job beside those under way, or none of them is."""
        purse = Purse(self, outlook, next(self._places))
        async with self._closed:
            await self._closed.wait_for(lambda: not self._open or self._has_room_for(purse))
        if self._refusal:
            raise self._refusal
        self._open.add(purse)
        try:
            yield purse
        finally:
            self._open.remove(purse)
            self._spent += purse.spent
            self._foreseen += outlook.likely
            async with self._closed:
                self._closed.notify_all()

    def _has_room_for(self, purse: Purse) -> bool:
        if not self.is_limited:
            return True
        needs = (max(self._expected(one.outlook) - one.spent, 0) for one in (*self._open, purse))
        return math.fsum(needs) + purse.outlook.worst_call <= self.left

    def _expected(self, outlook: Outlook) -> float:
        """The worst, until a job has shown how good the forecast is."""
        if not (self._spent and self._foreseen):
            return outlook.worst
        return min(outlook.worst, MARGIN * outlook.likely * max(1, self._spent / self._foreseen))

    async def claim(self, place: int, least: float, wanted: float) -> float:
        claim = _Claim(place, least, wanted, asyncio.get_running_loop().create_future())
        heapq.heappush(self._claims, claim)
        self._grant()
        return await claim.granted

    def release(self, reserved: float, spent: float) -> None:
        self._reserved.remove(reserved)
        self.left -= spent
        self._grant()

    def _grant(self) -> None:
        while self._claims:
            claim, free = self._claims[0], self.left - math.fsum(self._reserved)
            if claim.granted.cancelled():
                pass
            elif claim.least <= max(free, 0):
                self._reserved.append(amount := min(claim.wanted, max(free, 0)))
                claim.granted.set_result(amount)
            elif self._reserved:
                # Calls under way will give back what they do not use.
                return
            else:
                self._refusal = OverBudget(self.left, claim.least)
                claim.granted.set_exception(self._refusal)
            heapq.heappop(self._claims)
