"""Keeps Prefect's logs to what a reader needs. A fault of the program keeps its traceback."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.exceptions import FailedRun

from delphi_core.errors import DelphiError
from delphi_tasks.base import REMARKS

_TASK_RUNS = "prefect.task_runs"
# Prefect's queue of events logs under its own class name.
_LIBRARIES = ("prefect", "EventsWorker", "distributed")


def _consoles() -> list[logging.Handler]:
    loggers = [logging.getLogger(name) for name in ("", "prefect", "prefect._internal")]
    return [h for log in loggers for h in log.handlers if isinstance(h, logging.StreamHandler)]


def _is_not_prefects(record: logging.LogRecord) -> bool:
    return not record.name.startswith(_LIBRARIES)


def _is_not_a_tasks(record: logging.LogRecord) -> bool:
    return not record.name.startswith(_TASK_RUNS)


def _is_not_a_foreseen_traceback(record: logging.LogRecord) -> bool:
    """The line that gives the run's final state already says what such an error says."""
    return not (record.exc_info and isinstance(record.exc_info[1], DelphiError | FailedRun))


@contextmanager
def quiet_tasks() -> Iterator[None]:
    """Log only what a task came to, or one line if it fails in a foreseen way."""
    logger = logging.getLogger(_TASK_RUNS)
    level, remarks = logger.level, logger.getChild(REMARKS)
    remarks.setLevel(remarks.getEffectiveLevel())
    logger.setLevel(logging.WARNING)
    logger.addFilter(_is_not_a_foreseen_traceback)
    try:
        yield
    finally:
        logger.removeFilter(_is_not_a_foreseen_traceback)
        logger.setLevel(level)


@contextmanager
def quiet_console() -> Iterator[None]:
    """Keep Prefect's and Dask's logs off the terminal. A run's own logs still reach the UI."""
    consoles = _consoles()
    for console in consoles:
        console.addFilter(_is_not_prefects)
    try:
        yield
    finally:
        for console in consoles:
            console.removeFilter(_is_not_prefects)


def tidy_own_process() -> None:
    """For the process that a deployment starts: its terminal shows how flow runs begin and end.

    This lasts, since Prefect logs a failed run's traceback after the flow has returned.
    """
    logging.getLogger("prefect.flow_runs").addFilter(_is_not_a_foreseen_traceback)
    for console in _consoles():
        console.addFilter(_is_not_a_tasks)
