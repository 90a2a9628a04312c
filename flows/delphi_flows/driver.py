"""Runs a session's jobs side by side, within its budget, until they end or it is stopped."""

import asyncio
import contextvars
import math
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from delphi_core.engine.budget import Budget, OverBudget, Purse
from delphi_core.engine.caller import Caller, CallSettings
from delphi_core.engine.forecast import worst_case
from delphi_core.engine.jobs import Job
from delphi_core.engine.session import Session
from delphi_core.providers.client import Stopped
from delphi_flows.conduct import conduct
from delphi_flows.recording import RecordingPace
from delphi_tasks.panel import NoResult, aggregate

GRACE_SECONDS = 15


@dataclass(frozen=True)
class Conductor:
    """Where elicitations run: in this process, or on Dask workers."""

    # Runs a job, as `conduct` does, and leaves its records in the session's journal.
    conduct: Callable[[Job, Purse], Awaitable[None]]
    jobs_at_once: int
    # Sends no further call, for the reason given.
    stop: Callable[[str], None]
    stopped_because: Callable[[], str | None]


def call_settings(session: Session) -> CallSettings:
    plan = session.plan
    return CallSettings(session.run_id, plan.endpoints, plan.prices, session.options.concurrency)


def jobs_at_once(concurrency: int, seats: int) -> int:
    """Enough quantities to keep the calls busy while some are with their mediator."""
    return math.ceil(1.5 * concurrency / seats) + 1


@asynccontextmanager
async def _in_process(session: Session) -> AsyncIterator[Conductor]:
    caller = Caller(session.journal, call_settings(session), session.count_reply)
    at_once = jobs_at_once(session.options.concurrency, len(session.studies[0].panel.seats))
    try:
        yield Conductor(partial(conduct, caller), at_once, caller.stop, lambda: caller.fatal)
    finally:
        await caller.close()


def _conductor(session: Session) -> AbstractAsyncContextManager[Conductor]:
    return _in_process(session)


class _Driver:
    def __init__(self, session: Session, conductor: Conductor, jobs: Iterable[Job]) -> None:
        self._session = session
        self._conductor = conductor
        self._queue = deque(jobs)
        self._budget = Budget(session.budget)
        self._pace = RecordingPace()

    async def run(self) -> None:
        running: set[asyncio.Task[None]] = set()
        try:
            while running or (self._queue and not self._conductor.stopped_because()):
                while self._queue and len(running) < self._conductor.jobs_at_once:
                    running.add(asyncio.create_task(self._run_job(self._queue.popleft())))
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _run_job(self, job: Job) -> None:
        session, reserve = self._session, 0.0
        if self._conductor.stopped_because():
            return
        if self._budget.is_limited:
            transcript = session.journal.transcript(job.elicitation_id)
            reserve = worst_case(job.brief, transcript, session.plan.prices) or 0.0
        await self._pace.wait_for_server()
        try:
            async with self._budget.purse(reserve) as purse:
                await self._conductor.conduct(job, purse)
        except OverBudget as error:
            session.stopped = str(error)
        except Stopped:
            pass
        else:
            # The task fails to show it in the UI; the session already has the failure on record.
            with suppress(NoResult):
                await aggregate(f"{job.name} · aggregate", partial(self._conclude, job))

    def _conclude(self, job: Job) -> str | None:
        self._queue += self._session.conclude(job)
        standing = self._session.standing_of(job)
        return standing.problem if standing.state == "failed" else None


def drive(session: Session, jobs: list[Job]) -> None:
    """Run the jobs on a thread of their own, which leaves this one free for Ctrl-C.

    That also lets a caller have its own event loop running, as a notebook does.
    """
    loop, interrupted, abandoned = asyncio.new_event_loop(), asyncio.Event(), asyncio.Event()

    async def run() -> None:
        async with _conductor(session) as conductor:
            work = asyncio.create_task(_Driver(session, conductor, jobs).run())
            watcher = asyncio.create_task(wind_down(conductor, work))
            with suppress(asyncio.CancelledError):
                await work
            watcher.cancel()
            if why := conductor.stopped_because():
                session.stopped, session.is_fatal = why, not interrupted.is_set()

    async def wind_down(conductor: Conductor, work: asyncio.Task[None]) -> None:
        await interrupted.wait()
        conductor.stop("interrupted")
        with suppress(TimeoutError):
            await asyncio.wait_for(abandoned.wait(), GRACE_SECONDS)
        work.cancel()

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(run())

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(contextvars.copy_context().run, run_loop)
        try:
            future.result()
        except BaseException:
            if not future.done():
                loop.call_soon_threadsafe(interrupted.set)
                session.tell(f"Stopping. Calls under way get {GRACE_SECONDS} s; Ctrl-C drops them.")
            while not future.done():
                try:
                    wait([future])
                except KeyboardInterrupt:
                    loop.call_soon_threadsafe(abandoned.set)
            raise
