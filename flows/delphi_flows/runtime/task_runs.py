"""Makes a Prefect task of each step of a panel, and sees to it that the server records them all.

Task runs reach the server as events. It takes them in faster than it stores them, and silently
drops those beyond a backlog of 10,000, or still queued when it stops.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import TERMINAL_STATES
from prefect.context import AsyncClientContext
from prefect.runtime import flow_run

from delphi_core.engine.tracker import Tracker, Work
from delphi_flows.runtime.queues import hold_events
from delphi_tasks.base import begun, run_async_task

# A task run is three events.
_MAX_BACKLOG_TASKS = 2000
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.25
_LULL_SECONDS = 0.1
_ENDING_SECONDS = 2


class PrefectTracker(Tracker):
    def __init__(self) -> None:
        self._flow_run = flow_run.get_id()
        self._recorded = 0
        self._is_recording = True
        self._checking = asyncio.Lock()
        self._busy_until = 0.0

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        # Without a client in the context, Prefect builds one for every task, at 50 ms each.
        async with AsyncClientContext.get_or_create():
            hold_events(lambda: self._busy_until)
            yield
        # A server that is taking in the last wave's events is slow to answer a run's last requests.
        self._busy_until = time.monotonic() + _ENDING_SECONDS

    async def track(self, kind: str, label: str, work: Work) -> None:
        await self._keep_pace()
        self._busy_until = time.monotonic() + _LULL_SECONDS
        await run_async_task(kind, label, work)
        self._busy_until = time.monotonic() + _LULL_SECONDS

    async def _keep_pace(self) -> None:
        """Hold new tasks back while the server is too far behind."""
        async with self._checking:
            if self._is_recording and begun[self._flow_run] - self._recorded >= _MAX_BACKLOG_TASKS:
                wanted = begun[self._flow_run] - _MAX_BACKLOG_TASKS * 3 // 4
                self._recorded = await asyncio.to_thread(
                    _wait_until_recorded, [self._flow_run], wanted, finished=False
                )
                # The answers matter more than the record of a server that has stopped keeping it.
                self._is_recording = self._recorded >= wanted


def wait_for_record(flow_runs: Collection[str | None], tell: Callable[[str], None]) -> None:
    """Wait until the server has stored how every task of these flow runs ended."""
    wanted = sum(begun[one] for one in flow_runs)
    if wanted and (recorded := _wait_until_recorded(flow_runs, wanted, finished=True)) < wanted:
        tell(f"Prefect recorded {recorded:,} of {wanted:,} task runs. The results are complete.")


def _wait_until_recorded(flow_runs: Collection[str | None], wanted: int, *, finished: bool) -> int:
    """Wait for `wanted` task runs while the server makes any headway, and return its count."""
    criteria: dict[str, object] = {"flow_run_id": {"any_": list(flow_runs)}}
    if finished:
        criteria["state"] = {"type": {"any_": [state.value for state in TERMINAL_STATES]}}
    recorded, last_headway = 0, time.monotonic()
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        while time.monotonic() - last_headway < _PATIENCE_SECONDS:
            count = client.request("POST", "/task_runs/count", json={"task_runs": criteria}).json()
            if count > recorded:
                recorded, last_headway = count, time.monotonic()
            if recorded >= wanted:
                break
            time.sleep(_POLL_SECONDS)
    return recorded
