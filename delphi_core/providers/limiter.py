"""A limit on concurrent calls that backs off when the provider says so."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from delphi_core.providers.base import Transient

_RECOVERY_PER_SUCCESS = 0.25


class AdaptiveLimiter:
    """Halves the limit on a 429, and lets it climb back to `ceiling` as calls succeed."""

    def __init__(self, ceiling: int) -> None:
        self.limit = float(ceiling)
        self._ceiling = ceiling
        self._active = 0
        self._halvings = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._acquire()
        halvings_at_start = self._halvings
        try:
            yield
        except Transient as error:
            # Calls that started under the same limit report the same overload: count it once.
            if error.kind == "throttled" and halvings_at_start == self._halvings:
                self.limit = max(1.0, self.limit / 2)
                self._halvings += 1
            raise
        else:
            self.limit = min(self._ceiling, self.limit + _RECOVERY_PER_SUCCESS)
        finally:
            self._release()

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
