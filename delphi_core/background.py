"""Work on a thread that has ended before the program does."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[threading.Event]:
    """Run `work` beside the block. Its event is set by the block's end, and it is waited for.

    A thread that is still inside native code, such as pydantic's, aborts Python's exit.
    """
    ended = threading.Event()
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=[work, ended], daemon=True
    )
    thread.start()
    try:
        yield ended
    finally:
        ended.set()
        thread.join()
