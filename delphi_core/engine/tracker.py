"""The wrapper that the loop is handed for each call and each aggregation."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager


class Tracker:
    """This one only does the work. A subclass also shows it somewhere, as Prefect's does."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Surrounds all the tracked work of one event loop."""
        yield

    async def track(self, kind: str, label: str, work: Callable[[], Awaitable[str | None]]) -> None:
        """`kind` is a call's role, or `aggregate`. `work` may return a warning to show."""
        await work()
