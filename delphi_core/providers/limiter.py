"""A limit on concurrent calls that backs off when the provider says so."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from delphi_core.providers.contract import Transient

_RECOVERY_PER_SUCCESS = 0.25
_BATCH = 10
_REFUSALS_IN_AN_OVERLOAD = 5


class AdaptiveLimiter:
    """Halves the limit when 429s crowd, and lets it climb back to `ceiling` as calls succeed.

    A provider at its limit also refuses the requests that follow, so an overload is five 429s in a
    batch of ten. Scattered 429s come at any load, and slowing down would not cure them.
    """

    def __init__(self, ceiling: int) -> None:
        self.limit = float(ceiling)
        self._ceiling = ceiling
        self._active = 0
        self._sent = 0
        self._sent_at_halving = 0
        self._refusals_by_batch: Counter[int] = Counter()
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._acquire()
        number = self._sent
        self._sent += 1
        try:
            yield
        except Transient as error:
            if error.kind == "throttled":
                self._note_refusal(number)
            raise
        else:
            self.limit = min(self._ceiling, self.limit + _RECOVERY_PER_SUCCESS)
        finally:
            self._release()

    def _note_refusal(self, number: int) -> None:
        # Requests that went out under an earlier limit report an overload that is dealt with.
        if number < self._sent_at_halving:
            return
        batch = (number - self._sent_at_halving) // _BATCH
        self._refusals_by_batch[batch] += 1
        if self._refusals_by_batch[batch] == _REFUSALS_IN_AN_OVERLOAD:
            self.limit = max(1.0, self.limit / 2)
            self._sent_at_halving = self._sent
            self._refusals_by_batch.clear()

    async def _acquire(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._release()
            raise

    def _release(self) -> None:
        self._active -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._active < int(self.limit):
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._active += 1
                turn.set_result(None)
