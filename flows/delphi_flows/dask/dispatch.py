"""Sends a run's quantities to Dask workers in shards, and merges what they return."""

import asyncio
import itertools
import logging
import math
import pickle
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import distributed
from prefect_dask.task_runners import DaskTaskRunner

from delphi_core.engine.budget import MARGIN, OverBudget, Purse
from delphi_core.engine.jobs import Job
from delphi_core.engine.loop import Venue, jobs_to_fill
from delphi_core.engine.run import Run
from delphi_core.errors import DelphiError
from delphi_core.protocol.transcript import LostCallRecord, ReplyRecord, read_transcript
from delphi_core.providers.client import Stopped
from delphi_core.study.values import Panel
from delphi_flows.dask.shard import (
    HEARTBEAT_SECONDS,
    STOP,
    Assignment,
    Returned,
    Shard,
    shard_task,
)
from delphi_tasks.base import begun

_MAX_LOSSES = 3
_POLL_SECONDS = 0.1
WORKER_WAIT_SECONDS = 60
# A shard ends on its slowest quantity, so it holds several times what is under way at once.
_WAVES_PER_SHARD = 3

Ticket = tuple[Assignment, "asyncio.Future[Returned | None]"]


def _task_runner(cluster: str) -> Any:
    if not cluster.startswith("local:"):
        return DaskTaskRunner(address=cluster)
    return DaskTaskRunner(
        cluster_kwargs={
            "n_workers": int(cluster.removeprefix("local:")),
            "threads_per_worker": 1,
            "host": "127.0.0.1",
            "dashboard_address": None,
            "silence_logs": logging.CRITICAL,
            "env": {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"},
        }
    )


class DaskVenue(Venue):
    """Keeps one shard on each worker. The concurrency is divided; each job brings its own money."""

    @asynccontextmanager
    async def open(self, run: Run) -> AsyncIterator[None]:
        cluster = str(run.options.dask)
        async with super().open(run):
            with _task_runner(cluster) as runner:
                try:
                    runner.client.wait_for_workers(1, WORKER_WAIT_SECONDS)
                except (OSError, ValueError) as error:
                    raise DelphiError(
                        f"--dask: no worker answers at {cluster} ({error})."
                    ) from None
                self._divide(run, runner)
                lanes = (self._lane() for _ in range(self._lanes))
                background = asyncio.gather(self._beat(), self._watch_workers(), *lanes)
                try:
                    yield
                finally:
                    background.cancel()
                    await asyncio.gather(background, return_exceptions=True)
                    runner.client.set_metadata([run.run_id], STOP)

    def _divide(self, run: Run, runner: Any) -> None:
        self._run = run
        self._runner = runner
        self._lanes = min(len(runner.client.nthreads()), run.options.concurrency)
        self._idle_lanes = self._lanes
        share = run.options.concurrency // self._lanes
        self._settings = replace(run.call_settings, concurrency=share)
        self._pending: deque[Ticket] = deque()
        self._shard_numbers = itertools.count(1)
        self._is_deserted = False

    def jobs_at_once(self, panel: Panel) -> int:
        return self._lanes * _WAVES_PER_SHARD * jobs_to_fill(self._settings.concurrency, panel)

    async def hold_rounds(self, job: Job, purse: Purse) -> None:
        """A worker cannot reserve call by call, so it gets an allowance, and more if need be."""
        run, outlook, losses = self._run, purse.outlook, 0
        least = min(outlook.worst_first_call, max(purse.budget.left, 0))
        wanted = MARGIN * outlook.likely + len(job.brief.panel.seats) * outlook.worst_first_call
        while losses < _MAX_LOSSES:
            self.require_running()
            reserved = await purse.reserve(least, min(wanted, outlook.worst))
            allowance = reserved if purse.budget.is_limited else None
            assignment = Assignment(
                job, read_transcript(run.journal, job.elicitation_id), allowance
            )
            outcome: asyncio.Future[Returned | None] = asyncio.get_running_loop().create_future()
            self._pending.append((assignment, outcome))
            returned = await outcome
            purse.settle(reserved, returned.spent if returned else reserved)
            if returned and isinstance(returned.left_open, OverBudget):
                least = returned.left_open.needed
                continue
            if returned and returned.left_open:
                raise returned.left_open
            if returned:
                return
            losses += 1
            run.journal.append(
                LostCallRecord(
                    elicitation_id=job.elicitation_id,
                    model=job.brief.panel.seats[0].model.name,
                    problem="its Dask worker was lost",
                    charged_usd=allowance,
                    run_id=run.run_id,
                )
            )
        self.caller.stop(f"Dask workers were lost {_MAX_LOSSES} times on {job.name}")
        raise Stopped("the run stopped first")

    async def _watch_workers(self) -> None:
        """Dask would keep a shard waiting for a worker for ever."""
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < WORKER_WAIT_SECONDS:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if await asyncio.to_thread(self._runner.client.nthreads):
                last_seen = time.monotonic()
        self.caller.stop(f"the Dask cluster has had no worker for {WORKER_WAIT_SECONDS} s")
        self._is_deserted = True

    async def _beat(self) -> None:
        for beat in itertools.count():
            await asyncio.to_thread(
                self._runner.client.set_metadata,
                [self._run.run_id],
                STOP if self.caller.fatal else beat,
            )
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _lane(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if not self._pending:
                continue
            size = math.ceil(len(self._pending) / self._idle_lanes)
            tickets = [self._pending.popleft() for _ in range(size)]
            unreturned = {ticket[0].job.elicitation_id: ticket for ticket in tickets}
            self._idle_lanes -= 1
            is_unpaid = bool(self.caller.fatal)
            try:
                is_unpaid = is_unpaid or await self._send(unreturned)
            except Exception as error:  # the scheduler is gone, or the shard could not run at all
                self.caller.stop(f"Dask failed ({type(error).__name__}: {error})")
            self._idle_lanes += 1
            for name, (_, outcome) in unreturned.items():
                untouched = Returned(name, [], 0.0, Stopped("not sent"), None)
                if not outcome.done():
                    outcome.set_result(untouched if is_unpaid else None)

    async def _send(self, unreturned: dict[str, Ticket]) -> bool:
        """Run a shard, and say whether its worker refused it whole."""
        run, number = self._run, next(self._shard_numbers)
        assignments = [assignment for assignment, _ in unreturned.values()]
        shard = Shard(f"{run.run_id}-{number}", self._settings, assignments)
        returns: Any = distributed.Queue(shard.name, self._runner.client)  # type: ignore[no-untyped-call]
        parameters = {"label": f"shard {number}", "packed": pickle.dumps(shard)}
        future = self._runner.submit(shard_task, parameters).wrapped_future
        is_over = is_refused = False
        while not is_over:
            await asyncio.sleep(_POLL_SECONDS)
            if self._is_deserted:
                future.cancel()
            is_over = future.done()
            for packed in await asyncio.to_thread(returns.get, batch=True):
                returned: Returned = pickle.loads(packed)
                is_refused = not returned.elicitation_id
                self._merge(returned, unreturned)
        if future.status == "finished":
            state = future.result()
            if not state.is_completed():
                raise DelphiError(state.message)
            begun[run.flow_run_id] += await state.aresult()
        return is_refused

    def _merge(self, returned: Returned, unreturned: dict[str, Ticket]) -> None:
        if returned.fatal:
            self.caller.stop(returned.fatal)
        self._run.journal.append(*returned.records)
        for record in returned.records:
            if isinstance(record, ReplyRecord):
                self._run.count_reply(record)
        if (ticket := unreturned.pop(returned.elicitation_id, None)) and not ticket[1].done():
            ticket[1].set_result(returned)
