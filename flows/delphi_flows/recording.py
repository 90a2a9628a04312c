"""Sees to it that the Prefect server records every task run.

Task runs reach the server as events. It takes them in faster than it stores them, and silently
drops those beyond a backlog of 10,000, or still queued when it stops.
"""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from uuid import UUID

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import TERMINAL_STATES
from prefect.context import FlowRunContext

from delphi_tasks.base import begun

# A task run is three events.
_MAX_BACKLOG_TASKS = 2000
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.25


def count_recorded(flow_runs: Collection[UUID], *, finished: bool) -> int:
    ended = {"state": {"type": {"any_": [state.value for state in TERMINAL_STATES]}}}
    criteria = {"flow_run_id": {"any_": [str(run) for run in flow_runs]}} | (
        ended if finished else {}
    )
    with get_client(sync_client=True) as client:
        return int(client.request("POST", "/task_runs/count", json={"task_runs": criteria}).json())


def wait_until_recorded(flow_runs: Collection[UUID], wanted: int, *, finished: bool) -> int:
    """Wait for `wanted` task runs while the server makes any headway, and return its count."""
    recorded, last_headway = 0, time.monotonic()
    with suppress(httpx.HTTPError):
        while time.monotonic() - last_headway < _PATIENCE_SECONDS:
            if (count := count_recorded(flow_runs, finished=finished)) > recorded:
                recorded, last_headway = count, time.monotonic()
            if recorded >= wanted:
                break
            time.sleep(_POLL_SECONDS)
    return recorded


class RecordingPace:
    """Holds new quantities back while the server is too far behind the current flow run."""

    def __init__(self) -> None:
        context = FlowRunContext.get()
        self._flow_run = context.flow_run.id if context and context.flow_run else None
        self._recorded = 0
        self._checking = asyncio.Lock()

    async def wait_for_server(self) -> None:
        async with self._checking:
            if (
                self._flow_run is None
                or begun[self._flow_run] - self._recorded < _MAX_BACKLOG_TASKS
            ):
                return
            wanted = begun[self._flow_run] - _MAX_BACKLOG_TASKS * 3 // 4
            self._recorded = await asyncio.to_thread(
                wait_until_recorded, [self._flow_run], wanted, finished=False
            )
            if self._recorded < wanted:
                # The server has stopped recording. The answers matter more than its record of them.
                self._flow_run = None
