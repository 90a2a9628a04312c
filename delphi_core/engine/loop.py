"""Runs the panels: quantities side by side, and each quantity round by round.

What comes next is always read from the journal, so a run that was cut short goes on where it ended.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache

from delphi_core.engine.budget import Budget, Outlook, OverBudget, Purse
from delphi_core.engine.caller import Caller
from delphi_core.engine.interruption import Interruption, run_on_own_loop
from delphi_core.engine.jobs import Job, advance
from delphi_core.engine.remarks import on_reply, on_standing
from delphi_core.engine.run import Run
from delphi_core.engine.tracker import Remark, Tracker
from delphi_core.engine.warm_up import import_statistics
from delphi_core.errors import DelphiError
from delphi_core.protocol.adaptive import first_group
from delphi_core.protocol.brief import Reading
from delphi_core.protocol.steps import Turn
from delphi_core.protocol.transcript import FailureRecord, Transcript
from delphi_core.providers.client import Stopped
from delphi_core.providers.contract import ProviderError, Rejected
from delphi_core.providers.local import SLOTS
from delphi_core.study.values import Panel

GRACE_SECONDS = 15
_STAGGER_SECONDS = 0.01


class _NoResult(DelphiError):
    pass


def run_panels(run: Run, tracker: Tracker, venue_type: "type[Venue]") -> None:
    """Make the calls that a run needs, and store what they come to. `run.finish` then reports.

    Ctrl-C is raised once the calls under way have had time to finish.
    """
    jobs = run.start()

    async def until_done(interruption: Interruption) -> None:
        caller = Caller(run.journal, run.call_settings, run.count_reply)
        venue = venue_type(caller, tracker)
        async with venue.open(run):
            work = asyncio.create_task(_all_jobs(run, venue, deque(jobs)))
            watcher = asyncio.create_task(_wind_down(run, caller, work, interruption))
            with suppress(asyncio.CancelledError):
                await work
            watcher.cancel()
        if caller.fatal:
            run.stopped, run.is_fatal = caller.fatal, not interruption.asked.is_set()

    run_on_own_loop(until_done)


async def _all_jobs(run: Run, venue: "Venue", queue: deque[Job]) -> None:
    budget, at_once = Budget(run.budget), max(map(venue.jobs_at_once, run.panels), default=1)
    running: dict[asyncio.Task[None], float] = {}
    warming_up = None
    try:
        while running or queue:
            while queue and sum(running.values()) < at_once:
                job = queue.popleft()
                running[asyncio.create_task(_one_job(run, venue, budget, job, queue))] = _width(job)
                # Let its calls go out before the next is prepared, so that the work overlaps.
                await asyncio.sleep(_STAGGER_SECONDS)
            # The first requests are out, and there is nothing to do but wait.
            warming_up = warming_up or asyncio.create_task(asyncio.to_thread(import_statistics))
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                del running[task]
                task.result()
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def _width(job: Job) -> float:
    """As a share of a quantity, which makes a call for each seat at once."""
    return 1 / len(job.brief.panel.seats) if isinstance(job.brief, Reading) else 1


async def _one_job(run: Run, venue: "Venue", budget: Budget, job: Job, queue: deque[Job]) -> None:
    """Hold a quantity's rounds, or have a batch read. The jobs that waited for it join `queue`."""

    async def aggregate(quantity: str) -> Remark:
        queue.extend(run.conclude(job))
        standing = run.standing_of(job, quantity)
        if standing.stage == "failed":
            # Only for the tracker to show: the failure is already on record.
            raise _NoResult(standing.problem)
        return on_standing(standing)

    outlook = run.outlook(job) if budget.is_limited else Outlook()
    try:
        venue.require_running()
        async with budget.purse(outlook) as purse:
            await venue.hold_rounds(job, purse)
    except OverBudget as error:
        run.stopped = str(error)
        queue.clear()
    except Stopped:
        queue.clear()
    else:
        if isinstance(brief := job.brief, Reading):
            queue.extend(run.conclude(job))
            return
        with suppress(_NoResult):
            label = f"{job.name} · aggregate"
            await venue.tracker.track("aggregate", label, lambda: aggregate(brief.quantity.id))


class Venue:
    """Where the rounds are held: in this process. Dask's sends them to one on each worker."""

    def __init__(self, caller: Caller, tracker: Tracker) -> None:
        self.caller = caller
        self.tracker = tracker
        # A panel of the embedded model keeps to its own limit beside panels that allow more.
        self._turnstile = cache(asyncio.Semaphore)

    @asynccontextmanager
    async def open(self, run: Run) -> AsyncIterator[None]:
        async with self.tracker.open():
            try:
                yield
            finally:
                await self.caller.close()

    def require_running(self) -> None:
        if self.caller.stopping.is_set():
            raise Stopped("the run stopped first")

    def jobs_at_once(self, panel: Panel) -> int:
        return jobs_to_fill(self.caller.settings.concurrency, panel)

    async def hold_rounds(self, job: Job, purse: Purse) -> None:
        """Go on until the elicitation is done, has failed or waits for people.

        Raises `Stopped` or `OverBudget` if the run left it open.
        """
        async with self._turnstile(self.jobs_at_once(job.brief.panel)):
            await self._hold_rounds(job, purse)

    async def _hold_rounds(self, job: Job, purse: Purse) -> None:
        while True:
            transcript, turns = advance(self.caller.journal, job, self.caller.settings.run_id)
            if not turns:
                return
            self.require_running()
            # Every call runs to its end, as each may already be paid for.
            calls = (self._call(job, transcript, turn, purse) for turn in turns)
            if errors := list(filter(None, await asyncio.gather(*calls, return_exceptions=True))):
                self._give_up(job, errors)
                return

    async def _call(self, job: Job, transcript: Transcript, turn: Turn, purse: Purse) -> None:
        async def ask() -> Remark | None:
            return on_reply(await self.caller.ask(job, transcript, turn, purse))

        await self.tracker.track(turn.role, f"{job.name} · {turn.name}", ask)

    def _give_up(self, job: Job, errors: list[BaseException]) -> None:
        for error in errors:
            if not isinstance(error, ProviderError | Stopped | OverBudget):
                raise error
        failure = next((error for error in errors if isinstance(error, ProviderError)), None)
        if failure is None:
            raise errors[0]
        # An expert who cannot be reached is not missing: the round stays open for the next run.
        self.caller.journal.append(
            FailureRecord(
                elicitation_id=job.elicitation_id,
                cause="rejected" if isinstance(failure, Rejected) else "transport",
                problem=str(failure),
                run_id=self.caller.settings.run_id,
            )
        )


def jobs_to_fill(concurrency: int, panel: Panel) -> int:
    """Enough quantities to keep the calls busy while some are with their mediator."""
    if all(model.is_local for model in panel.models):
        # More would push each other's prompts out of the embedded server's memory.
        return max(1, SLOTS // (len(panel.seats) + 1))
    at_once = len(first_group(panel) if panel.adaptive else panel.seats)
    return math.ceil(1.5 * concurrency / at_once) + 1


async def _wind_down(
    run: Run, caller: Caller, work: asyncio.Task[None], interruption: Interruption
) -> None:
    await interruption.asked.wait()
    caller.stop("interrupted")
    run.tell(f"Stopping. Calls under way get {GRACE_SECONDS} s; Ctrl-C again drops them.")
    with suppress(TimeoutError):
        await asyncio.wait_for(interruption.insisted.wait(), GRACE_SECONDS)
    work.cancel()
