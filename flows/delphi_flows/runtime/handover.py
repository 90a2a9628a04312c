"""How a flow is declared and run, and the one way in which a command's state enters it."""

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import httpx
from prefect import Flow
from pydantic_core import to_jsonable_python

from delphi_flows.runtime.connection import connected

P = ParamSpec("P")
R = TypeVar("R")
Given = TypeVar("Given")
Outcome = TypeVar("Outcome")


class Handover(Generic[Given, Outcome]):
    """A flow's parameter for what stays in this process. The flow leaves its outcome here.

    Prefect's server and Dask's workers are sent a flow's parameters, and get nothing of this one.
    """

    def __init__(self, given: Given) -> None:
        self.given = given
        self.outcome: Outcome | None = None
        # Left here by a flow that ends in good order after Ctrl-C.
        self.interruption: KeyboardInterrupt | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Handover, (None,)


class _Flow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        # Prefect's own way would also import FastAPI, which delays the first call.
        shown = {name: value for name, value in parameters.items() if name != "handover"}
        return dict(to_jsonable_python(shown, fallback=str))


def delphi_flow(
    run_name: str | Callable[[], str] | None = None,
) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A flow named after its function. The journal keeps results, and the engine does retries."""
    return lambda function: _Flow(function, flow_run_name=run_name, persist_result=False, retries=0)


def run_flow(
    flow: Flow[..., Any],
    handover: Handover[Given, Outcome],
    tell: Callable[[str], None],
    **parameters: object,
) -> Outcome:
    """Return the flow's outcome, even if its state is Failed. Without one, raise the cause."""
    with connected(tell):
        try:
            state = flow(**parameters, handover=handover, return_state=True)
            if handover.outcome is None:
                state.result()
        except httpx.HTTPError:
            # An outcome stands even if Prefect could not be told of it.
            if handover.outcome is None:
                raise
    if handover.interruption:
        raise handover.interruption
    assert handover.outcome is not None
    return handover.outcome
