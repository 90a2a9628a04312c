"""Ends a scheduled check when its `serve` is killed, by a lock that the system then frees."""

import atexit
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock
from prefect.logging import get_run_logger

from delphi_core.background import in_background
from delphi_core.errors import DelphiError
from delphi_flows.runtime.local_server import is_held

_VARIABLE = "DELPHI_SERVE_LOCK"
_GONE = "the `delphi serve` that started this check is gone."
_POLL_SECONDS = 0.2


@contextmanager
def holding_lifeline() -> Iterator[None]:
    """For `serve`. The processes that it starts meanwhile inherit the lock's path."""
    with tempfile.TemporaryDirectory() as folder, FileLock(Path(folder) / "serve.lock") as lock:
        os.environ[_VARIABLE] = lock.lock_file
        try:
            yield
        finally:
            del os.environ[_VARIABLE]


def stop_with_serve() -> None:
    """For a check's own process, which then stops as if it had been cancelled."""
    if _VARIABLE not in os.environ:  # a work pool started it
        return
    lock = Path(os.environ[_VARIABLE])
    if not is_held(lock):
        raise DelphiError(_GONE)
    logger = get_run_logger()

    def watch(ended: threading.Event) -> None:
        while is_held(lock):
            if ended.wait(_POLL_SECONDS):
                return
        os.kill(os.getpid(), signal.SIGTERM)
        logger.warning("Stopping, as %s", _GONE)

    until_exit = ExitStack()
    until_exit.enter_context(in_background(watch))
    atexit.register(until_exit.close)
