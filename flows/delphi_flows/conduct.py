"""Takes one elicitation through its rounds, with a Prefect task for each call."""

import asyncio
from functools import partial

from delphi_core.engine.budget import OverBudget, Purse
from delphi_core.engine.caller import Caller
from delphi_core.engine.jobs import Job, advance
from delphi_core.protocol.transcript import MEDIATOR, FailureRecord
from delphi_core.providers.client import Stopped
from delphi_core.providers.contract import ProviderError, Rejected
from delphi_tasks.panel import ask_expert, ask_mediator


async def conduct(caller: Caller, job: Job, purse: Purse) -> None:
    """Go on until the elicitation is done, has failed or waits for people.

    Raises `Stopped` or `OverBudget` if the run left it open.
    """
    run_id = caller.settings.run_id
    while True:
        transcript, turns = advance(caller.journal, job, run_id)
        if not turns:
            return
        if caller.stopping.is_set():
            raise Stopped("the run stopped first")
        calls = [
            (ask_mediator if turn.seat == MEDIATOR else ask_expert)(
                f"{job.name} · {turn.name}", partial(caller.ask, job, transcript, turn, purse)
            )
            for turn in turns
        ]
        # Every call runs to its end, as each may already be paid for.
        errors = [error for error in await asyncio.gather(*calls, return_exceptions=True) if error]
        for error in errors:
            if not isinstance(error, ProviderError | Stopped | OverBudget):
                raise error
        # An expert who cannot be reached is not missing: the round stays open for the next run.
        if failure := next((error for error in errors if isinstance(error, ProviderError)), None):
            caller.journal.append(
                FailureRecord(
                    elicitation_id=job.elicitation_id,
                    cause="rejected" if isinstance(failure, Rejected) else "transport",
                    problem=str(failure),
                    run_id=run_id,
                )
            )
            return
        if errors:
            raise errors[0]
