"""Prefect's queues of events and logs, which it sends to its server from a thread of its own."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from prefect._internal.concurrency.services import _active_services
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

_POLL_SECONDS = 0.05
_LONGEST_HOLD_SECONDS = 5


def flush(is_server_lost: Callable[[], bool] = lambda: False) -> None:
    """Send what is still queued. Drop it if the server is lost: each event would wait for 7 s."""
    release_events()
    senders = [service._task for service in _active_services if service._task]
    # On a thread with a running event loop, as in a notebook, these would only return awaitables.
    with ThreadPoolExecutor(2) as threads:
        drains = [threads.submit(worker.drain_all) for worker in (EventsWorker, APILogWorker)]
        while wait(drains, _POLL_SECONDS).not_done:
            if is_server_lost():
                for sender in senders:
                    sender.get_loop().call_soon_threadsafe(sender.cancel)


def hold_events(until: Callable[[], float]) -> None:
    """Send events in the lulls. Amid a wave of requests, they take a quarter of the one core.

    `until` gives the monotonic time at which the next lull begins.
    """
    worker: Any = EventsWorker.instance()
    held_since = time.monotonic()

    def is_held() -> bool:
        lull = min(until(), held_since + _LONGEST_HOLD_SECONDS)
        return "_get_item" in vars(worker) and time.monotonic() < lull

    async def next_event_in_a_lull(timeout: float | None = None) -> Any:
        nonlocal held_since
        is_first = worker._queue.empty()
        event = await EventsWorker._get_item(worker, timeout)
        if is_first:
            held_since = time.monotonic()
        while is_held():
            await asyncio.sleep(_POLL_SECONDS)
        return event

    worker._get_item = next_event_in_a_lull


def release_events() -> None:
    for service in _active_services:
        vars(service).pop("_get_item", None)
