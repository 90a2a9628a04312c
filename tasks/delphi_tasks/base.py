"""How every task is declared."""

from collections import Counter
from collections.abc import Callable
from typing import ParamSpec, TypeVar
from uuid import UUID

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext

P = ParamSpec("P")
R = TypeVar("R")

# Task runs begun in this process, by flow run, to compare with those that the server has recorded.
begun: Counter[UUID] = Counter()


def delphi_task(name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task whose run is named by its `label` argument, if it has one.

    Only the journal decides what is reused, so Prefect neither caches nor keeps a result. Prefect
    walks through dataclasses and collections in arguments, so wrap large ones in its `opaque`.
    """

    def name_run(parameters: dict[str, object]) -> str:
        context = TaskRunContext.get()
        if context and context.task_run.flow_run_id:
            begun[context.task_run.flow_run_id] += 1
        return str(parameters.get("label", name))

    def declare(function: Callable[P, R]) -> Task[P, R]:
        return Task(
            function,
            name=name,
            task_run_name=name_run,  # type: ignore[arg-type]  # Prefect documents this form
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=0,
        )

    return declare
