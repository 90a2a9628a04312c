"""Runs a session's jobs side by side, within its budget, until they end or it is stopped."""

import asyncio
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial

from prefect.context import AsyncClientContext

from delphi_core.engine.budget import Budget, OverBudget
from delphi_core.engine.forecast import worst_case
from delphi_core.engine.jobs import Job
from delphi_core.engine.run import Run
from delphi_core.protocol.transcript import read_transcript
from delphi_core.providers.client import Stopped
from delphi_flows.conductor import Conductor, in_process
from delphi_flows.own_loop import Interruption, run_on_own_loop
from delphi_flows.recording import RecordingPace
from delphi_tasks.panel import NoResult, aggregate

GRACE_SECONDS = 15
_STAGGER_SECONDS = 0.01


class _Driver:
    def __init__(self, session: Run, conductor: Conductor, jobs: Iterable[Job]) -> None:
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
                    # Let its calls go out before the next is prepared, so that the work overlaps.
                    await asyncio.sleep(_STAGGER_SECONDS)
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _run_job(self, job: Job) -> None:
        session, reserve = self._session, None
        if self._conductor.stopped_because():
            return
        if self._budget.is_limited:
            transcript = read_transcript(session.journal, job.elicitation_id)
            reserve = worst_case(job.brief, transcript) or 0.0
        await self._pace.wait_for_server()
        try:
            async with self._budget.purse(reserve) as purse:
                await self._conductor.conduct(job, purse)
        except OverBudget as error:
            session.stopped = str(error)
            self._queue.clear()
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


def _conductor(session: Run) -> AbstractAsyncContextManager[Conductor]:
    if not session.options.dask:
        return in_process(session)
    from delphi_flows.dask_conductor import on_dask

    return on_dask(session)


def drive(session: Run, jobs: list[Job]) -> None:
    """Run the jobs, and those that they unblock. On Ctrl-C, calls under way get time to finish."""

    async def run(interruption: Interruption) -> None:
        # Without a client in the context, Prefect builds one for every task, at 50 ms each.
        async with AsyncClientContext.get_or_create(), _conductor(session) as conductor:
            work = asyncio.create_task(_Driver(session, conductor, jobs).run())
            watcher = asyncio.create_task(wind_down(interruption, conductor, work))
            with suppress(asyncio.CancelledError):
                await work
            watcher.cancel()
            if why := conductor.stopped_because():
                session.stopped, session.is_fatal = why, not interruption.asked.is_set()

    async def wind_down(
        interruption: Interruption, conductor: Conductor, work: asyncio.Task[None]
    ) -> None:
        await interruption.asked.wait()
        conductor.stop("interrupted")
        session.tell(f"Stopping. Calls under way get {GRACE_SECONDS} s; Ctrl-C again drops them.")
        with suppress(TimeoutError):
            await asyncio.wait_for(interruption.insisted.wait(), GRACE_SECONDS)
        work.cancel()

    run_on_own_loop(run)
