"""The one retry policy, around any adapter."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

import tenacity

from delphi_core.errors import DelphiError
from delphi_core.providers.contract import Adapter, Fatal, Reply, Request, Transient
from delphi_core.providers.limiter import AdaptiveLimiter

MAX_TRIES = 10
MAX_WAIT_SECONDS = 120
# A timeout may have been billed, and a server that never answered is probably a wrong address.
_MAX_TIMEOUTS = 3
_MAX_TRIES_UNREACHED = 4
_MAX_TRIES_IN_A_QUEUE = 40
_backoff = tenacity.wait_random_exponential(multiplier=0.5, max=10)


class Stopped(DelphiError):
    """The run is stopping, so this call was not sent."""


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, Transient) and error.retry_after is not None and error.retry_after > 0:
        return min(error.retry_after, MAX_WAIT_SECONDS)
    return _backoff(state)


class ModelClient:
    """Calls one model within its concurrency limit, until `stopping` is set."""

    def __init__(self, adapter: Adapter, concurrency: int, stopping: asyncio.Event) -> None:
        self.adapter = adapter
        self._limiter = AdaptiveLimiter(concurrency)
        self._stopping = stopping
        self._replies = 0

    async def complete(
        self, request: Request, each_try: Callable[[], AbstractContextManager[object]]
    ) -> Reply:
        """Return a reply, or raise once the tries are used up. `each_try` wraps every request."""
        replies_at_start = self._replies
        failures: Counter[str] = Counter()

        def gives_up(state: tenacity.RetryCallState) -> bool:
            tries = state.attempt_number
            if failures["timeout"] >= _MAX_TIMEOUTS or tries >= _MAX_TRIES_IN_A_QUEUE:
                return True
            if failures["unreachable"] >= _MAX_TRIES_UNREACHED and not self._replies:
                return True
            # While other calls get through, a 429 only means that it is not this call's turn.
            excused = failures["throttled"] if self._replies > replies_at_start else 0
            return tries - excused >= MAX_TRIES

        async def try_once() -> Reply:
            async with self._limiter.slot():
                if self._stopping.is_set():
                    raise Stopped("the run stopped first")
                try:
                    with each_try():
                        return await self.adapter.complete(request)
                except Transient as error:
                    failures[error.kind] += 1
                    raise

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Transient),
            stop=gives_up,
            wait=_wait,
            sleep=self._pause,
            reraise=True,
        )
        try:
            reply: Reply = await retrying(try_once)
        except Transient as error:
            summary = f"no reply after {failures.total()} tries: {error}"
            is_outage = self._replies == replies_at_start
            raise (Fatal(summary) if is_outage else Transient(summary)) from None
        self._replies += 1
        return reply

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
