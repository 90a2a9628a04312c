"""Runs flows and tasks as the plain functions that they are, so that a test needs no server."""

from contextlib import contextmanager, nullcontext
from threading import Event

import pytest
from prefect import Flow, Task
from prefect.states import Failed

from delphi_core.engine.tracker import Tracker


def _call(flow_or_task, *arguments, return_state=False, **keywords):
    try:
        return flow_or_task.fn(*arguments, **keywords)
    except Exception as error:
        if return_state:
            return Failed(data=error)
        raise


@contextmanager
def without_prefect():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Flow, "__call__", _call)
        patch.setattr(Task, "__call__", _call)
        patch.setattr("delphi_flows.runtime.handover.connected", nullcontext)
        patch.setattr("delphi_flows.elicit.PrefectTracker", Tracker)
        patch.setattr("delphi_flows.elicit.progress_shown", lambda *_: nullcontext(Event()))
        patch.setattr("delphi_tasks.artifacts.create_table_artifact", lambda *_, **__: None)
        yield
