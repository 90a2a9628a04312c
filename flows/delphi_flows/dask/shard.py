"""A shard of a run on a Dask worker. It shares no disk with the run, and journals locally."""

import asyncio
import pickle
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import distributed

from delphi_core.engine.budget import Budget, Outlook, OverBudget, Purse
from delphi_core.engine.caller import Caller
from delphi_core.engine.jobs import CallSettings, Job
from delphi_core.engine.loop import Venue
from delphi_core.errors import DelphiError
from delphi_core.protocol.transcript import LostCallRecord, Transcript, read_transcript
from delphi_core.providers.client import Stopped
from delphi_core.store.catalogue import TextRecord
from delphi_core.store.codec import Record
from delphi_core.store.journal import Journal
from delphi_flows.runtime.queues import flush
from delphi_flows.runtime.task_runs import PrefectTracker
from delphi_tasks.base import begun, declare_task

STOP = "stop"
HEARTBEAT_SECONDS = 0.5
_ORPHANED_SECONDS = 30


@dataclass(frozen=True)
class Assignment:
    job: Job
    transcript: Transcript
    allowance: float | None


@dataclass(frozen=True)
class Shard:
    # Names the Dask queue that results return on.
    name: str
    settings: CallSettings
    assignments: list[Assignment]


@dataclass(frozen=True)
class Returned:
    # Empty if the worker cannot take the shard at all.
    elicitation_id: str
    records: list[Record]
    spent: float
    left_open: Stopped | OverBudget | None
    fatal: str | None


async def _work_through(label: str, packed: bytes) -> int:
    """Return each quantity as it ends, then the number of task runs that it took."""
    shard: Shard = pickle.loads(packed)
    client: Any = distributed.get_client()
    # Dask repeats a lost task unasked. Only the run knows what is still to be paid for.
    if client.get_metadata([shard.name], False):
        return 0
    client.set_metadata([shard.name], True)
    returns: Any = distributed.Queue(shard.name, client)  # type: ignore[no-untyped-call]
    before = begun.total()
    with tempfile.TemporaryDirectory() as folder, Journal(Path(folder) / "shard.sqlite") as journal:
        try:
            caller = Caller(journal, shard.settings, lambda _: None)
        except DelphiError as error:
            refusal = Returned("", [], 0, None, f"on a Dask worker, {error}".rstrip("."))
            returns.put(pickle.dumps(refusal))
            return 0
        venue = Venue(caller, PrefectTracker())
        panels = (each.job.brief.panel for each in shard.assignments)
        turnstile = asyncio.Semaphore(max(map(venue.jobs_at_once, panels)))
        sent_texts: set[str] = set()

        async def work_on(assignment: Assignment) -> None:
            async with turnstile:
                returned = await _elicit(venue, assignment, sent_texts)
            returns.put(pickle.dumps(returned))

        listener = asyncio.create_task(_listen(client, caller))
        try:
            async with venue.tracker.open():
                await asyncio.gather(*map(work_on, shard.assignments))
        finally:
            listener.cancel()
            await caller.close()
    await asyncio.to_thread(flush)
    return begun.total() - before


shard_task = declare_task("shard", _work_through)


async def _listen(client: Any, caller: Caller) -> None:
    """Stop calling when the run says so, or has gone silent: no one would keep the answers."""
    last_beat, heard_at = None, time.monotonic()
    while last_beat != STOP and time.monotonic() - heard_at < _ORPHANED_SECONDS:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        if (beat := client.get_metadata([caller.settings.run_id], None)) != last_beat:
            last_beat, heard_at = beat, time.monotonic()
    caller.stop("a Dask worker lost touch with the run")


async def _elicit(venue: Venue, assignment: Assignment, sent_texts: set[str]) -> Returned:
    job, known, journal = assignment.job, assignment.transcript, venue.caller.journal
    journal.append(*known.replies, *known.closings, *known.failures)
    purse, left_open = Purse(Budget(assignment.allowance), Outlook(), 0), None
    try:
        await venue.hold_rounds(job, purse)
    except (Stopped, OverBudget) as error:
        left_open = error
    whole = read_transcript(journal, job.elicitation_id)
    replies = whole.replies[len(known.replies) :]
    parts = [(r.request["schema"], r.request["system"], *r.request["user"]) for r in replies]
    unsent = {sha256 for hashes in parts for sha256 in hashes} - sent_texts
    sent_texts |= unsent
    records = [
        *(text for sha256 in sorted(unsent) for text in journal.select(TextRecord, sha256=sha256)),
        *replies,
        *journal.select(LostCallRecord, elicitation_id=job.elicitation_id),
        *whole.closings[len(known.closings) :],
        *whole.failures[len(known.failures) :],
    ]
    return Returned(job.elicitation_id, records, purse.spent, left_open, venue.caller.fatal)
