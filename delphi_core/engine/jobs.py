"""An elicitation or a reading under way, and the steps of it that need no call."""

from collections.abc import Mapping
from dataclasses import dataclass

from delphi_core.protocol.brief import Brief, Reading
from delphi_core.protocol.steps import Ask, BelowQuorum, Close, Turn, next_step
from delphi_core.protocol.transcript import (
    ClosingRecord,
    FailureRecord,
    Transcript,
    read_transcript,
)
from delphi_core.providers.model import Model
from delphi_core.store.journal import Journal


@dataclass(frozen=True)
class Job:
    """Plain data, so that it can be sent to another machine."""

    elicitation_id: str
    # How its Prefect tasks are named.
    name: str
    brief: Brief | Reading


@dataclass(frozen=True)
class CallSettings:
    """Plain data, so that it can be sent to another machine. It holds no key."""

    run_id: str
    models: tuple[Model, ...]
    # By the model's name.
    endpoints: Mapping[str, str]
    concurrency: int


def advance(journal: Journal, job: Job, run_id: str) -> tuple[Transcript, tuple[Turn, ...]]:
    """Close what rounds can be closed, and return the calls that come next, if any do."""
    while True:
        transcript = read_transcript(journal, job.elicitation_id)
        step = next_step(job.brief, transcript)
        if isinstance(step, BelowQuorum):
            journal.append(
                FailureRecord(
                    elicitation_id=job.elicitation_id,
                    cause="quorum",
                    problem=step.reason,
                    run_id=run_id,
                )
            )
        if not isinstance(step, Close):
            return transcript, step.turns if isinstance(step, Ask) else ()
        journal.append(ClosingRecord(elicitation_id=job.elicitation_id, **vars(step)))
