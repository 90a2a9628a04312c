"""The local Prefect server's own process: `python -m …server_process FOLDER HOST PORT`."""

import asyncio
import os
import socket
import sys
import threading
import time
from pathlib import Path

import uvicorn
from filelock import FileLock
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from delphi_core.tuning import collect_garbage_rarely
from delphi_flows.runtime.local_server import is_leased

_POLL_SECONDS = 0.2
_BUSY_TRIES = 40
_EXIT_SECONDS = 15


class _RetryWhenBusy:
    """Tries a request again at once when SQLite is busy.

    Prefect answers 503 then, and its clients back off for up to a minute over a lock that is held
    for milliseconds.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        body = await Request(scope, receive).body()
        for tries_left in reversed(range(_BUSY_TRIES)):
            if await self._answered(scope, body, receive, send, may_retry=tries_left > 0):
                return
            await asyncio.sleep(0.05)

    async def _answered(
        self, scope: Scope, body: bytes, receive: Receive, send: Send, *, may_retry: bool
    ) -> bool:
        unread: list[Message] = [{"type": "http.request", "body": body}]
        is_busy = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_unless_busy(message: Message) -> None:
            nonlocal is_busy
            is_busy = is_busy or (may_retry and message.get("status") == 503)
            if not is_busy:
                await send(message)

        try:
            await self._app(dict(scope), replay, send_unless_busy)
        except Exception:
            # Starlette raises an error again after it has answered for it.
            if not is_busy:
                raise
        return not is_busy


def _serve(folder: Path, host: str, port: int) -> None:
    listener = socket.create_server((host, port))
    # asyncio sets this only on sockets of its own making; without it, each request waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    reached_at = "127.0.0.1" if host == "0.0.0.0" else host
    address = f"http://{reached_at}:{listener.getsockname()[1]}"

    from prefect.server.api.server import create_app

    app = _RetryWhenBusy(create_app())
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))
    changing = FileLock(folder / "changing.lock", thread_local=False)

    def watch_leases() -> None:
        while not server.started:
            time.sleep(_POLL_SECONDS)
        (folder / "address.part").write_text(address)
        (folder / "address.part").replace(folder / "address")
        while True:
            time.sleep(_POLL_SECONDS)
            changing.acquire()
            if not is_leased(folder):
                # The lock is kept until this process ends, so that its successor waits for that.
                (folder / "address").unlink(missing_ok=True)
                server.should_exit = True
                # One of Prefect's tasks can ignore its cancellation, which would stall every run.
                time.sleep(_EXIT_SECONDS)
                os._exit(0)
            changing.release()

    threading.Thread(target=watch_leases, daemon=True).start()
    server.run([listener])
    os._exit(0)


if __name__ == "__main__":
    collect_garbage_rarely()
    with FileLock(Path(sys.argv[1]) / "running.lock"):
        _serve(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
