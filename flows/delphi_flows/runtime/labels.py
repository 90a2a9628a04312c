"""Names and tags a flow run, so that the UI's list of runs says what each one did."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound

IDLE = "idle"
# A backlog of them goes over several checks.
_DELETED_AT_ONCE = 100


def study_tag(study: str) -> str:
    return f"study:{study}"


def label_run(*parts: str, tags: Iterable[str] = ()) -> None:
    """Name the current run by its `parts`, and add `tags` to those that it has.

    Prefect's own `tags` context would pass them to every task, at the cost of a request for each.
    """
    context = FlowRunContext.get()
    if not (context and (run := context.flow_run)):
        return
    run.name, run.tags = " · ".join(parts), sorted({*run.tags, *tags})
    # A label only shows a result, which must not be lost with the server.
    with suppress(httpx.HTTPError):
        context.client.update_flow_run(run.id, name=run.name, tags=run.tags)


def delete_old_idle_checks(
    client: SyncPrefectClient, deployment: str | None, before: datetime
) -> None:
    """They left nothing else behind, and would bury the runs that did something."""
    if not deployment or os.environ.get("DELPHI_KEEP_IDLE_CHECKS"):
        return
    criteria = {
        "deployment_id": {"any_": [deployment]},
        "tags": {"all_": [IDLE]},
        "end_time": {"before_": before},
    }
    with suppress(httpx.HTTPError, ObjectNotFound):
        for run in client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(criteria), limit=_DELETED_AT_ONCE
        ):
            client.delete_flow_run(run.id)
