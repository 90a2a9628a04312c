"""A task for each expert's call, each mediator's call and each aggregation."""

from collections.abc import Awaitable, Callable

from prefect.logging import get_run_logger

from delphi_core.errors import DelphiError
from delphi_core.protocol.transcript import ReplyRecord
from delphi_tasks.base import delphi_task

# The work comes as a function, which Prefect neither inspects nor copies.
Call = Callable[[], Awaitable[ReplyRecord]]


class NoResult(DelphiError):
    pass


async def _ask(call: Call) -> None:
    reply = await call()
    if reply.status != "valid":
        get_run_logger().warning("The reply is stored but not used: %s", reply.problem)


@delphi_task("expert")
async def ask_expert(label: str, call: Call) -> None:
    await _ask(call)


@delphi_task("mediator")
async def ask_mediator(label: str, call: Call) -> None:
    await _ask(call)


@delphi_task("aggregate")
async def aggregate(label: str, conclude: Callable[[], str | None]) -> None:
    """`conclude` stores the quantity's result, or returns why it has none."""
    if problem := conclude():
        raise NoResult(problem)
