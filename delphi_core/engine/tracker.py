"""The wrapper that the loop is handed for each call and each aggregation."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Remark:
    """What a step came to, as a line for its log."""

    text: str
    is_warning: bool = False


Work = Callable[[], Awaitable[Remark | None]]


class Tracker:
    """This one only does the work. A subclass also shows it somewhere, as Prefect's does."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Surrounds all the tracked work of one event loop."""
        yield

    async def track(self, kind: str, label: str, work: Work) -> None:
        """`kind` is a call's role, or `aggregate`."""
        await work()
