"""Work on a thread that has ended before the program does."""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# Enough to create a warehouse. Work that hangs on a server must not make Ctrl-C useless.
_PATIENCE_SECONDS = 5


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[threading.Event]:
    """Run `work` beside the block. Its event is set by the block's end, and it is waited for.

    A thread that is still inside native code, such as pydantic's, aborts Python's exit.
    """
    ended, returned = threading.Event(), threading.Event()

    def run() -> None:
        try:
            work(ended)
        finally:
            returned.set()

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    try:
        yield ended
    finally:
        ended.set()
        _wait_through_interruptions(returned)


def _wait_through_interruptions(returned: threading.Event) -> None:
    """Not `Thread.join`, which takes a thread for ended once a wait for it was interrupted."""
    try:
        returned.wait()
    except BaseException:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not returned.is_set() and (left := deadline - time.monotonic()) > 0:
            with suppress(KeyboardInterrupt):
                returned.wait(left)
        raise
