"""Keeps spending within a budget: no request is sent before its worst case is set aside."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from delphi_core.errors import DelphiError
from delphi_core.formatting import dollars


class OverBudget(DelphiError):
    pass


class Purse:
    """Money set aside for one quantity. It draws on `reserve` when retries have emptied it."""

    def __init__(self, left: float, reserve: "Purse | None" = None) -> None:
        self.left = left
        self._reserve = reserve

    def take(self, amount: float) -> None:
        if amount > self.left:
            if self._reserve is None:
                raise OverBudget("the budget does not cover another call")
            self._reserve.take(amount - self.left)
            self.left = amount
        self.left -= amount

    def give(self, amount: float) -> None:
        self.left += amount


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.is_limited = limit is not None
        self._free = Purse(math.inf if limit is None else limit)
        self._open_purses = 0
        self._returned = asyncio.Condition()

    @asynccontextmanager
    async def purse(self, worst_case: float | None) -> AsyncIterator[Purse]:
        """Wait until a quantity's worst case is free. Raise `OverBudget` if it never can be."""
        if worst_case is None:
            yield Purse(math.inf)
            return
        async with self._returned:
            await self._returned.wait_for(
                lambda: worst_case <= self._free.left or not self._open_purses
            )
            if worst_case > max(self._free.left, 0):
                raise OverBudget(
                    f"{dollars(max(self._free.left, 0))} of the budget is left, and a quantity "
                    f"needs {dollars(worst_case)} set aside for its worst case. Run again with a "
                    "budget above that to go on"
                )
            self._free.left -= worst_case
            self._open_purses += 1
        purse = Purse(worst_case, self._free)
        try:
            yield purse
        finally:
            self._free.give(purse.left)
            self._open_purses -= 1
            async with self._returned:
                self._returned.notify_all()
