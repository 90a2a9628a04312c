"""How work becomes a Prefect task."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.logging import get_run_logger
from prefect.logging.loggers import PrefectLogAdapter
from prefect.runtime import flow_run

from delphi_core.engine.tracker import Work

P = ParamSpec("P")
R = TypeVar("R")

# A child of Prefect's logger for tasks, whose own lines are silenced.
REMARKS = "remarks"

# Task runs begun in this process, by flow run, to compare with those that the server has recorded.
begun: Counter[str | None] = Counter()


def declare_task(name: str, function: Callable[P, R]) -> Task[P, R]:
    """A task whose run is named by its `label` argument, if it has one.

    Only the journal decides what is reused, so Prefect neither caches nor keeps a result.
    """

    def name_run(parameters: dict[str, object]) -> str:
        return str(parameters.get("label", name))

    return Task(
        function,
        name=name,
        task_run_name=name_run,  # type: ignore[arg-type]  # Prefect documents this form
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=0,
    )


def delphi_task(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Makes each call of a function a task run, and counts it."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        task: Any = declare_task(name, function)

        @wraps(function)
        def counted(*arguments: P.args, **keywords: P.kwargs) -> R:
            begun[flow_run.get_id()] += 1
            return cast(R, task(*arguments, **keywords))

        return counted

    return decorate


def run_task(name: str, label: str, work: Callable[[], R]) -> R:
    """Run one step of a flow. It comes as a function, as Prefect would walk through arguments."""
    return cast(R, _task_named(name, _step)(label, work))


async def run_async_task(name: str, label: str, work: Work) -> None:
    """Run one step of a panel, and log what it came to."""
    await _task_named(name, _async_step)(label, work)


@cache
def _task_named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    return delphi_task(name)(function)


def _step(label: str, work: Callable[[], R]) -> R:
    return work()


async def _async_step(label: str, work: Work) -> None:
    if remark := await work():
        level = logging.WARNING if remark.is_warning else logging.INFO
        cast(PrefectLogAdapter, get_run_logger()).getChild(REMARKS).log(
            level, "%s: %s", label, remark.text
        )
