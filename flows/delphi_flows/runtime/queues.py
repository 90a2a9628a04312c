"""Prefect's queues of events and logs, which it sends to its server from a thread of its own."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from prefect._internal.concurrency.services import _active_services
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

_POLL_SECONDS = 0.05
_LONGEST_HOLD_SECONDS = 5


def flush(is_server_lost: Callable[[], bool] = lambda: False) -> None:
    """Send what is still queued. Drop it if the server is lost: each event would wait for 7 s."""
    senders = [service._task for service in _active_services if service._task]
    # On a thread with a running event loop, as in a notebook, these would only return awaitables.
    with ThreadPoolExecutor(2) as threads:
        drains = [threads.submit(worker.drain_all) for worker in (EventsWorker, APILogWorker)]
        while wait(drains, _POLL_SECONDS).not_done:
            if is_server_lost():
                for sender in senders:
                    sender.get_loop().call_soon_threadsafe(sender.cancel)


@contextmanager
def events_held_while(is_busy: Callable[[], bool]) -> Iterator[None]:
    """Send events in the lulls. Amid a wave of requests, they take a quarter of the one core."""
    worker: Any = EventsWorker.instance()
    next_event, held_since, is_open = worker._get_item, time.monotonic(), True

    async def next_event_in_a_lull(timeout: float | None = None) -> Any:
        nonlocal held_since
        if worker._queue.empty():
            held_since = time.monotonic()
            await asyncio.sleep(_POLL_SECONDS)
        while is_open and is_busy() and time.monotonic() - held_since < _LONGEST_HOLD_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)
        return await next_event(timeout)

    worker._get_item = next_event_in_a_lull
    try:
        yield
    finally:
        is_open = False
        vars(worker).pop("_get_item", None)
