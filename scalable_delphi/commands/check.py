"""`delphi check`."""

from pathlib import Path

from delphi_core.audit.findings import CheckResult
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.store.access import require_stored
from delphi_tasks.validator import start_validator


def check(*, warehouse: str | Path = DEFAULT_WAREHOUSE) -> CheckResult:
    """Audit the warehouse. A broken rule is reported in the result, whose `success` is false."""
    path = Path(warehouse)
    require_stored(path)
    start_validator()
    from delphi_flows.check import check as flow
    from delphi_flows.runtime.handover import Handover, run_flow

    return run_flow(flow, Handover(None), lambda _: None, warehouse=str(path.absolute()))
