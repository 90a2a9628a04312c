"""Gives flows a Prefect server: the user's own if one is configured, else a temporary one."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.context import FlowRunContext, SyncClientContext
from prefect.exceptions import TerminationSignal
from prefect.settings import (
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from delphi_core.background import in_background
from delphi_core.errors import DelphiError
from delphi_flows.runtime.local_server import lease_server
from delphi_flows.runtime.logs import quiet_console, quiet_tasks
from delphi_flows.runtime.queues import flush, release_events
from delphi_flows.runtime.task_runs import wait_for_record
from delphi_tasks.base import begun

_PING_SECONDS = 1.5
_PING_TIMEOUT_SECONDS = 5
_PINGS_MISSED_WHEN_LOST = 3


@contextmanager
def connected(tell: Callable[[str], None]) -> Iterator[None]:
    """Run flows within this. Inside a flow that is already running, they use its server."""
    with ExitStack() as stack:
        is_outermost, settings = not FlowRunContext.get(), get_current_settings()
        is_temporary = is_outermost and not settings.api.url
        if is_outermost:
            stack.enter_context(quiet_console())
            stack.enter_context(quiet_tasks())
        if is_temporary:
            address = stack.enter_context(lease_server(settings.home, tell))
            stack.enter_context(temporary_settings({PREFECT_API_URL: f"{address}/api"}))
        client = stack.enter_context(reachable_client())
        is_first_watch = not client._client.event_hooks["request"]
        watch = stack.enter_context(_Watch(client).running())
        earlier = set(begun)
        try:
            yield
        except TerminationSignal:
            # Prefect will end the process at once, and a check's alerts may still be queued.
            flush(watch.is_lost)
            raise
        except httpx.HTTPError as error:
            raise DelphiError(
                f"lost the Prefect server ({error}). Every answer so far is stored."
            ) from None
        finally:
            release_events()
            if is_outermost or watch.is_lost():
                flush(watch.is_lost)
            if is_temporary and not watch.is_lost():
                wait_for_record(set(begun) - earlier, tell)
        if watch.is_lost() and is_first_watch:
            tell("Lost the Prefect server, so its UI lacks this run's end. The results are stored.")


@contextmanager
def reachable_client() -> Iterator[SyncPrefectClient]:
    """The client that flows on this thread will use, once its server has answered."""
    if running := SyncClientContext.get():
        yield running.client
        return
    context = SyncClientContext()
    with context.client as client:
        if client.api_healthcheck() is not None:
            raise DelphiError(
                f"the Prefect server at {client.api_url.copy_with(userinfo=b'')} does not answer. "
                "Start it, or unset PREFECT_API_URL to use a temporary one."
            )
        with context:
            yield client


class _Watch:
    """Fails a client's requests at once while its server is lost. Each would retry for a minute."""

    def __init__(self, client: SyncPrefectClient) -> None:
        self._http = client._client
        self._hooks = self._http.event_hooks["request"]
        self._pings_missed = 0

    def is_lost(self) -> bool:
        return self._pings_missed >= _PINGS_MISSED_WHEN_LOST

    @contextmanager
    def running(self) -> Iterator["_Watch"]:
        self._hooks.append(self._refuse_if_lost)
        # Else Prefect prints each batch of logs that it could not send.
        was_raising, logging.raiseExceptions = logging.raiseExceptions, False
        try:
            with in_background(self._ping):
                yield self
        finally:
            logging.raiseExceptions = was_raising
            self._hooks.remove(self._refuse_if_lost)

    def _refuse_if_lost(self, request: httpx.Request) -> None:
        if self.is_lost() and not request.url.path.endswith("/health"):
            raise httpx.TransportError("it no longer answers")

    def _ping(self, ended: threading.Event) -> None:
        while not ended.wait(_PING_SECONDS):
            self._pings_missed = 0 if self._answers() else self._pings_missed + 1

    def _answers(self) -> bool:
        ping = self._http.build_request("GET", "/health", timeout=_PING_TIMEOUT_SECONDS)
        try:
            # Prefect's own `send` would retry.
            return httpx.Client.send(self._http, ping).is_success
        except httpx.HTTPError:
            return False
