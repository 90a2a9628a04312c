"""A Prefect server on loopback that lives for as long as any process holds a lease on it.

It uses the user's own Prefect database, so its runs show in any server started later. Processes
share one, as two servers would contend for that SQLite file. A lease is a file lock, which the
system frees when its holder is killed.
"""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from delphi_core.errors import DelphiError

_START_SECONDS = 180
_POLL_SECONDS = 0.1
_BATCHING = {
    f"PREFECT_SERVER_SERVICES_{service}_{setting}": value
    for service in ("TASK_RUN_RECORDER", "EVENT_PERSISTER")
    for setting, value in (("BATCH_SIZE", "200"), ("FLUSH_INTERVAL", "1"))
}


def is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def is_leased(folder: Path) -> bool:
    for lease in folder.glob("*.lease"):
        if is_held(lease):
            return True
        lease.unlink(missing_ok=True)
    return False


@contextmanager
def lease_server(
    prefect_home: Path, tell: Callable[[str], None], host: str = "127.0.0.1", port: int = 0
) -> Iterator[str]:
    """Yield the server's address. `host` and `port` apply if none is running; port 0 is any."""
    folder = prefect_home / "scalable-delphi"
    lease, process = FileLock(folder / f"{uuid.uuid4().hex}.lease"), None
    try:
        with FileLock(folder / "changing.lock"):
            lease.acquire()
            if not (is_held(folder / "running.lock") and (folder / "address").exists()):
                tell("Starting a Prefect server on this machine.")
                process = _start(folder, host, port)
            address = (folder / "address").read_text()
        yield address
    finally:
        lease.release()
        if process:
            with FileLock(folder / "changing.lock"):
                is_last = not is_leased(folder)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30 if is_last else 0)


def _start(folder: Path, host: str, port: int) -> "subprocess.Popen[bytes]":
    (folder / "address").unlink(missing_ok=True)
    defaults = _BATCHING | {
        "PREFECT_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "delphi_flows.runtime.server_process",
                str(folder),
                host,
                str(port),
            ],
            env=defaults | dict(os.environ) | {"PREFECT_HOME": str(folder.parent)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C is for the run, which still has things to tell it
        )
    deadline = time.monotonic() + _START_SECONDS
    while not (folder / "address").exists():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            log_file = folder / "server.log"
            last_line = ["", *log_file.read_text().splitlines()][-1]
            raise DelphiError(f"the Prefect server did not start: {last_line} (see {log_file}).")
        time.sleep(_POLL_SECONDS)
    return process
