"""Gives flows a Prefect server: the user's own if one is configured, else a temporary one."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from delphi_core.errors import DelphiError
from delphi_flows.runtime.local_server import lease_server
from delphi_flows.runtime.logs import quiet_console, quiet_tasks
from delphi_flows.runtime.task_runs import wait_for_record
from delphi_tasks.base import begun


def require_reachable() -> None:
    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            address = client.api_url.copy_with(userinfo=b"")
            raise DelphiError(
                f"the Prefect server at {address} does not answer. Start it, or unset "
                "PREFECT_API_URL to use a temporary one."
            )


@contextmanager
def connected(tell: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    """Run flows within this. Inside a flow that is already running, it changes nothing."""
    if FlowRunContext.get():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(quiet_console())
        stack.enter_context(quiet_tasks())
        settings = get_current_settings()
        if settings.api.url:
            require_reachable()
        else:
            address = stack.enter_context(lease_server(settings.home, tell))
            stack.enter_context(temporary_settings({PREFECT_API_URL: f"{address}/api"}))
            earlier = set(begun)
            stack.callback(lambda: wait_for_record(set(begun) - earlier, tell))
        stack.callback(flush)
        try:
            yield
        except httpx.HTTPError as error:
            raise DelphiError(
                f"lost the Prefect server ({error}). Every answer so far is stored."
            ) from None


def flush() -> None:
    """Send the events and logs that are still queued."""
    # On a thread with a running event loop, as in a notebook, these would only return awaitables.
    with ThreadPoolExecutor(1) as thread:
        for worker in (EventsWorker, APILogWorker):
            thread.submit(worker.drain_all).result()
