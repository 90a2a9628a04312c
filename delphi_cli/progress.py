"""The live progress bar, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from delphi_cli.terminal import console, plain
from delphi_core.formatting import dollars

if TYPE_CHECKING:
    from delphi_core.engine.options import Progress

_SECONDS_BETWEEN_LOG_LINES = 15


@contextmanager
def progress_bar() -> Iterator[Callable[["Progress"], None]]:
    """Yield an `on_progress` function. Where there is no terminal, it logs a line now and then."""
    from rich import progress

    screen = console(stderr=True)
    columns = (
        progress.BarColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(
        *columns, console=screen, transient=True, disable=not screen.is_terminal
    )
    task, logged_at = bar.add_task("", visible=False), time.monotonic()

    def show(now: "Progress") -> None:
        nonlocal logged_at
        if now.message:
            screen.print(plain(now.message, "dim"), soft_wrap=True)
        if not now.calls_planned:
            return
        line = f"{now.calls_done:,}/{now.calls_planned:,} calls, cost {dollars(now.cost_usd)}"
        bar.update(
            task, completed=now.calls_done, total=now.calls_planned, description=line, visible=True
        )
        if not screen.is_terminal and time.monotonic() - logged_at > _SECONDS_BETWEEN_LOG_LINES:
            screen.print(line)
            logged_at = time.monotonic()

    with bar:
        yield show
