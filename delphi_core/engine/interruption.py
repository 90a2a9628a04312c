"""Runs asynchronous work on a thread of its own.

That leaves the calling thread free to take Ctrl-C, and to have an event loop running, as a notebook
does.
"""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Interruption:
    """Set by the first Ctrl-C, and by any later one."""

    asked: asyncio.Event = field(default_factory=asyncio.Event)
    insisted: asyncio.Event = field(default_factory=asyncio.Event)


def _wait_for(future: Future[None]) -> None:
    # A signal that lands on another thread does not wake this one, so it has to look up.
    while not future.done():
        wait([future], timeout=0.1)


def run_on_own_loop(work: Callable[[Interruption], Coroutine[Any, Any, None]]) -> None:
    """An interruption is passed to `work`, and raised here once `work` has ended."""
    loop, interruption = asyncio.new_event_loop(), Interruption()

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(work(interruption))

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(contextvars.copy_context().run, run_loop)
        try:
            _wait_for(future)
        except BaseException:
            signal = interruption.asked
            while not future.done():
                try:
                    if not loop.is_closed():
                        loop.call_soon_threadsafe(signal.set)
                    _wait_for(future)
                except KeyboardInterrupt:
                    signal = interruption.insisted
            raise
    future.result()
