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
from uuid import UUID

import distributed
from prefect_dask.task_runners import DaskTaskRunner

from delphi_core.engine.budget import Purse
from delphi_core.engine.jobs import Job
from delphi_core.engine.run import Run
from delphi_core.errors import DelphiError
from delphi_core.protocol.transcript import LostCallRecord, ReplyRecord, read_transcript
from delphi_core.providers.client import Stopped
from delphi_flows.conductor import Conductor, jobs_at_once
from delphi_flows.shard import (
    HEARTBEAT_SECONDS,
    STOP,
    Assignment,
    Returned,
    Shard,
    elicit_shard,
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


@asynccontextmanager
async def on_dask(session: Run) -> AsyncIterator[Conductor]:
    cluster = str(session.options.dask)
    with _task_runner(cluster) as runner:
        try:
            runner.client.wait_for_workers(1, WORKER_WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise DelphiError(f"--dask: no worker answers at {cluster} ({error}).") from None
        dispatcher = _Dispatcher(session, runner, len(runner.client.nthreads()))
        background = asyncio.ensure_future(dispatcher.run())
        try:
            yield Conductor(
                dispatcher.conduct, dispatcher.capacity, dispatcher.stop, lambda: dispatcher.why
            )
        finally:
            background.cancel()
            await asyncio.gather(background, return_exceptions=True)
            runner.client.set_metadata([session.run_id], STOP)


class _Dispatcher:
    """Keeps one shard on each worker. The concurrency is divided; each job brings its own money."""

    def __init__(self, session: Run, runner: Any, workers: int) -> None:
        self.why: str | None = None
        self._session = session
        self._runner = runner
        self._lanes = min(workers, session.options.concurrency)
        self._idle_lanes = self._lanes
        share = session.options.concurrency // self._lanes
        self._settings = replace(session.call_settings, concurrency=share)
        panel = session.studies[0].panel
        self.capacity = self._lanes * _WAVES_PER_SHARD * jobs_at_once(share, panel)
        self._pending: deque[Ticket] = deque()
        self._shard_numbers = itertools.count(1)
        self._is_deserted = False

    def stop(self, why: str) -> None:
        self.why = self.why or why

    async def conduct(self, job: Job, purse: Purse) -> None:
        session, allowance = self._session, purse.left
        for _ in range(_MAX_LOSSES):
            if self.why:
                break
            purse.take(allowance if math.isfinite(allowance) else 0)
            assignment = Assignment(
                job, read_transcript(session.journal, job.elicitation_id), allowance
            )
            outcome: asyncio.Future[Returned | None] = asyncio.get_running_loop().create_future()
            self._pending.append((assignment, outcome))
            if returned := await outcome:
                purse.give(returned.unspent)
                if returned.left_open:
                    raise returned.left_open
                return
            session.journal.append(
                LostCallRecord(
                    elicitation_id=job.elicitation_id,
                    model=job.brief.panel.seats[0].model.name,
                    problem="its Dask worker was lost",
                    charged_usd=allowance if math.isfinite(allowance) else None,
                    run_id=session.run_id,
                )
            )
        self.stop(f"Dask workers were lost {_MAX_LOSSES} times on {job.name}")
        raise Stopped("the run stopped first")

    async def run(self) -> None:
        lanes = (self._lane() for _ in range(self._lanes))
        await asyncio.gather(self._beat(), self._watch_workers(), *lanes)

    async def _watch_workers(self) -> None:
        """Dask would keep a shard waiting for a worker for ever."""
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < WORKER_WAIT_SECONDS:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if await asyncio.to_thread(self._runner.client.nthreads):
                last_seen = time.monotonic()
        self.stop(f"the Dask cluster has had no worker for {WORKER_WAIT_SECONDS} s")
        self._is_deserted = True

    async def _beat(self) -> None:
        for beat in itertools.count():
            await asyncio.to_thread(
                self._runner.client.set_metadata, [self._session.run_id], STOP if self.why else beat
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
            is_unpaid = bool(self.why)
            try:
                is_unpaid = is_unpaid or await self._send(unreturned)
            except Exception as error:  # the scheduler is gone, or the shard could not run at all
                self.stop(f"Dask failed ({type(error).__name__}: {error})")
            self._idle_lanes += 1
            for name, (assignment, outcome) in unreturned.items():
                untouched = Returned(name, [], assignment.allowance, Stopped("not sent"), None)
                if not outcome.done():
                    outcome.set_result(untouched if is_unpaid else None)

    async def _send(self, unreturned: dict[str, Ticket]) -> bool:
        """Run a shard, and say whether its worker refused it whole."""
        session, number = self._session, next(self._shard_numbers)
        assignments = [assignment for assignment, _ in unreturned.values()]
        shard = Shard(f"{session.run_id}-{number}", self._settings, assignments)
        returns: Any = distributed.Queue(shard.name, self._runner.client)  # type: ignore[no-untyped-call]
        parameters = {"label": f"shard {number}", "packed": pickle.dumps(shard)}
        future = self._runner.submit(elicit_shard, parameters).wrapped_future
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
            begun[UUID(session.flow_run_id)] += await state.aresult()
        return is_refused

    def _merge(self, returned: Returned, unreturned: dict[str, Ticket]) -> None:
        if returned.fatal:
            self.stop(returned.fatal)
        self._session.journal.append(*returned.records)
        for record in returned.records:
            if isinstance(record, ReplyRecord):
                self._session.count_reply(record)
        if (ticket := unreturned.pop(returned.elicitation_id, None)) and not ticket[1].done():
            ticket[1].set_result(returned)
