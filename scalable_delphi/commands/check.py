"""`delphi check`."""

from pathlib import Path

from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.errors import BadInput
from delphi_core.quality.findings import CheckFailed, CheckResult
from delphi_core.store.journal import journal_path


def check(*, warehouse: str | Path = DEFAULT_WAREHOUSE) -> CheckResult:
    """Audit the warehouse. A broken rule is reported in the result, whose `success` is false."""
    path = Path(warehouse)
    if not (path.is_file() or journal_path(path).exists()):
        raise BadInput(f"{path}: no such warehouse. Run a study, or pass --warehouse.")
    from delphi_flows import check as flow
    from delphi_flows.prefect_api import prefect_api

    try:
        with prefect_api():
            return flow.check(str(path.absolute()))
    except CheckFailed as failed:
        return failed.result
