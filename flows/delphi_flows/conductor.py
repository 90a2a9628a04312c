"""Where a run's elicitations take place: by default, in this process."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from delphi_core.engine.budget import Purse
from delphi_core.engine.caller import Caller
from delphi_core.engine.jobs import Job
from delphi_core.engine.run import Run
from delphi_core.providers.local import SLOTS
from delphi_core.study.values import Panel
from delphi_flows.conduct import conduct


@dataclass(frozen=True)
class Conductor:
    # Runs a job as `conduct` does, and leaves its records in the session's journal.
    conduct: Callable[[Job, Purse], Awaitable[None]]
    jobs_at_once: int
    # Sends no further call, for the reason given.
    stop: Callable[[str], None]
    stopped_because: Callable[[], str | None]


def jobs_at_once(concurrency: int, panel: Panel) -> int:
    """Enough quantities to keep the calls busy while some are with their mediator."""
    if all(model.is_local for model in panel.models):
        # More would push each other's prompts out of the embedded server's memory.
        return max(1, SLOTS // (len(panel.seats) + 1))
    return math.ceil(1.5 * concurrency / len(panel.seats)) + 1


@asynccontextmanager
async def in_process(session: Run) -> AsyncIterator[Conductor]:
    caller = Caller(session.journal, session.call_settings, session.count_reply)
    at_once = jobs_at_once(session.options.concurrency, session.studies[0].panel)
    try:
        yield Conductor(partial(conduct, caller), at_once, caller.stop, lambda: caller.fatal)
    finally:
        await caller.close()
