"""`delphi check`."""

from pathlib import Path

from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.errors import BadInput
from delphi_core.quality.findings import CheckResult
from delphi_core.store.journal import journal_path


def check(*, warehouse: str | Path = DEFAULT_WAREHOUSE) -> CheckResult:
    """Audit the warehouse. A broken rule is reported in the result, whose `success` is false."""
    path = Path(warehouse)
    if not (path.is_file() or journal_path(path).exists()):
        raise BadInput(f"{path}: no such warehouse. Run a study, or pass --warehouse.")
    from delphi_flows.check import check as flow
    from delphi_flows.runtime.handover import Handover, run_flow

    return run_flow(flow, Handover(None), lambda _: None, warehouse=str(path.absolute()))
