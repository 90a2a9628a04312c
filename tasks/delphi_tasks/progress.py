"""A progress bar for the Prefect UI."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import cast
from uuid import UUID

import httpx
from prefect.artifacts import create_progress_artifact, update_progress_artifact

from delphi_core.background import in_background
from delphi_tasks.artifacts import slug

_SECONDS_BETWEEN_UPDATES = 2


def progress_shown(
    subject: str, measure: Callable[[], tuple[float, str]]
) -> AbstractContextManager[threading.Event]:
    """`measure` gives a percentage, and Markdown that holds no text from users or models.

    It is asked on a thread of its own, so that no call waits for the server. Setting the event
    starts the last update before the block's end.
    """

    def keep_showing(ended: threading.Event) -> None:
        artifact, shown, is_last = None, None, False
        while not is_last:
            is_last = ended.is_set()
            with suppress(httpx.HTTPError):
                percent, description = now = measure()
                if artifact is None:
                    key = f"{slug(subject)}-progress"
                    artifact = cast(UUID, create_progress_artifact(percent, key, description))
                elif now != shown:
                    update_progress_artifact(artifact, percent, description)
                shown = now
            ended.wait(_SECONDS_BETWEEN_UPDATES)

    return in_background(keep_showing)
