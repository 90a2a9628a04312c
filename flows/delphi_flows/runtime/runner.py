"""Serves a refresh deployment for each study, until it is interrupted."""

import asyncio
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import Any

import httpx
from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.runner import Runner
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from delphi_core.engine.interruption import Interruption, run_on_own_loop
from delphi_core.engine.loop import GRACE_SECONDS
from delphi_core.errors import BadInput
from delphi_flows.runtime.connection import reachable_client
from delphi_flows.runtime.labels import study_tag
from delphi_flows.runtime.lifeline import holding_lifeline
from delphi_flows.runtime.local_server import lease_server
from delphi_tasks.artifacts import as_text, slug

_MAX_POLL_SECONDS = 10
_DESCRIPTION = (
    "Checks the study {study}, and asks its panel about whatever is new or stale. It runs only "
    "while `delphi serve` does. Each run's name says what it found."
)


def _is_prefect_server(address: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{address}/api/health", trust_env=False).text == "true"
    return False


def _keep_ctrl_c_from_checks() -> None:
    """A terminal's Ctrl-C would crash each check's process before the runner could cancel it.

    Those processes inherit this thread's signal mask. On Windows, Prefect sets them apart itself.
    """
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def serve_refreshes(
    refresh: Flow[..., Any],
    parameters: Mapping[str, dict[str, Any]],
    every: timedelta | None,
    cron: str | None,
    host: str,
    port: int,
    tell: Callable[[str], None],
    on_ready: Callable[[str], None],
) -> None:
    """`parameters` are the refresh flow's, by study name. `on_ready` gets the UI's address."""
    try:
        schedule = IntervalSchedule(interval=every) if every else CronSchedule(cron=str(cron))
    except ValueError:
        raise BadInput(f"--cron: {cron!r} is not a cron expression, such as '0 6 * * *'.") from None

    async def serve(interruption: Interruption) -> None:
        _keep_ctrl_c_from_checks()
        poll = (
            min(_MAX_POLL_SECONDS, max(1, every.total_seconds() / 2))
            if every
            else _MAX_POLL_SECONDS
        )
        # Two places for each study, so that a long refresh holds up no other's check.
        runner = Runner(query_seconds=poll, prefetch_seconds=0, limit=2 * len(parameters))
        async with get_client() as client:
            for name, given in parameters.items():
                deployment = await refresh.ato_deployment(
                    slug(name),
                    schedules=[schedule],
                    parameters=given,
                    tags=[study_tag(name)],
                    description=_DESCRIPTION.format(study=as_text(name)),
                    entrypoint_type=EntrypointType.MODULE_PATH,
                )
                deployment_id = await runner.aadd_deployment(deployment)
                await client.create_flow_run_from_deployment(deployment_id)
        on_ready(ui_address)
        serving = asyncio.create_task(runner.start())
        stopping = asyncio.create_task(interruption.asked.wait())
        await asyncio.wait([serving, stopping], return_when=asyncio.FIRST_COMPLETED)
        if not serving.done():
            tell(f"Stopping. Calls under way get {GRACE_SECONDS} s.")
            await runner.astop()
        await serving

    with ExitStack() as stack:
        settings = get_current_settings()
        if settings.api.url:
            stack.enter_context(reachable_client())
            ui_address = settings.ui_url or settings.api.url.removesuffix("/api")
        else:
            ui_address = f"http://{host}:{port}"
            if not (port and _is_prefect_server(ui_address)):
                ui_address = stack.enter_context(lease_server(settings.home, tell, host, port))
            stack.enter_context(temporary_settings({PREFECT_API_URL: f"{ui_address}/api"}))
        stack.enter_context(holding_lifeline())
        run_on_own_loop(serve)
