"""How a command runs a flow, and the one way in which its state enters that flow."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from prefect import Flow

from delphi_flows.runtime.connection import connected

Given = TypeVar("Given")
Outcome = TypeVar("Outcome")


class Handover(Generic[Given, Outcome]):
    """A flow's parameter for what stays in this process. The flow leaves its outcome here.

    Prefect's server and Dask's workers are sent a flow's parameters, and get nothing of this one:
    with slots, it cannot be written as JSON, and it is pickled empty.
    """

    __slots__ = ("given", "interruption", "outcome")

    def __init__(self, given: Given) -> None:
        self.given = given
        self.outcome: Outcome | None = None
        # Left here by a flow that ends in good order after Ctrl-C.
        self.interruption: KeyboardInterrupt | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Handover, (None,)


def run_flow(
    flow: Flow[..., Any],
    handover: Handover[Given, Outcome],
    tell: Callable[[str], None],
    **parameters: object,
) -> Outcome:
    """Return the flow's outcome, even if its state is Failed. Without one, raise the cause."""
    with connected(tell):
        state = flow(**parameters, handover=handover, return_state=True)
    if handover.interruption:
        raise handover.interruption
    if handover.outcome is None:
        state.result()
    assert handover.outcome is not None
    return handover.outcome
