"""The one retry policy, around any adapter."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

import tenacity

from delphi_core.errors import DelphiError
from delphi_core.providers.contract import (
    Adapter,
    Fatal,
    Rejected,
    Reply,
    Request,
    TooLarge,
    Transient,
)
from delphi_core.providers.limiter import AdaptiveLimiter
from delphi_core.providers.model import Model

MAX_TRIES = 10
MAX_WAIT_SECONDS = 120
# A timeout may have been billed, and a server that never answered is probably a wrong address.
_MAX_TIMEOUTS = 3
_MAX_TRIES_UNREACHED = 4
_MAX_TRIES_IN_A_QUEUE = 40
_PROMPTS_REJECTED_ALIKE = 3
_REQUEST_ID = re.compile(r"\b(?=\w*\d)[\w-]{12,}")
_backoff = tenacity.wait_random_exponential(multiplier=0.5, max=10)

Wrapper = Callable[[Callable[[], Awaitable[Reply]]], Awaitable[Reply]]


class Stopped(DelphiError):
    """The run is stopping, so this call was not sent."""


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, Transient) and error.retry_after is not None and error.retry_after > 0:
        return min(error.retry_after, MAX_WAIT_SECONDS)
    return _backoff(state)


class _Acceptance:
    """Tells a rejection of every call from that of one prompt, where the server does not say.

    It is every call's once several prompts met it, and no call under way came to a reply.
    """

    def __init__(self) -> None:
        self._has_replied = False
        self._under_way = 0
        self._settled = asyncio.Event()
        self._prompts_by_rejection: dict[str, set[int]] = defaultdict(set)

    async def watch(self, request: Request, call: Awaitable[Reply]) -> Reply:
        try:
            return await self._counted(call)
        except Rejected as error:
            if self._has_replied or isinstance(error, TooLarge):
                raise
            prompts = self._prompts_by_rejection[_REQUEST_ID.sub("", str(error))]
            prompts.add(hash(request.user))
            if len(prompts) < _PROMPTS_REJECTED_ALIKE:
                raise
            await self._settled.wait()
            if self._has_replied:
                raise
            raise Fatal(f"every call fails alike: {error}") from None

    async def _counted(self, call: Awaitable[Reply]) -> Reply:
        self._under_way += 1
        self._settled.clear()
        try:
            reply = await call
            self._has_replied = True
            return reply
        finally:
            self._under_way -= 1
            if self._has_replied or not self._under_way:
                self._settled.set()


class ModelClient:
    """Calls one model within its concurrency limit, until `stopping` is set."""

    def __init__(self, adapter: Adapter, concurrency: int, stopping: asyncio.Event) -> None:
        self.adapter = adapter
        self._limiter = AdaptiveLimiter(concurrency)
        self._stopping = stopping
        self._replies = 0
        # A server may take one effort of a model, and reject another.
        self._acceptance: dict[Model, _Acceptance] = defaultdict(_Acceptance)

    async def complete(self, request: Request, each_try: Wrapper) -> Reply:
        """Return a reply, or raise once the tries are used up. `each_try` wraps every request."""
        return await self._acceptance[request.model].watch(request, self._tried(request, each_try))

    async def _tried(self, request: Request, each_try: Wrapper) -> Reply:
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
                    return await each_try(lambda: self.adapter.complete(request))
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
