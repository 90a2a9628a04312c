"""The flow that audits the warehouse."""

from pathlib import Path

from delphi_core.audit.findings import CheckFailed, CheckResult
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_flows.runtime.handover import Handover, delphi_flow
from delphi_flows.runtime.labels import label_run
from delphi_tasks.quality import check_warehouse


@delphi_flow()
def check(
    warehouse: str = DEFAULT_WAREHOUSE, handover: Handover[None, CheckResult] | None = None
) -> CheckResult:
    """Audit the warehouse with Great Expectations. The run fails if a rule is broken."""
    result = check_warehouse(Path(warehouse))
    outcome = "passed" if result.success else "failed"
    label_run(Path(warehouse).name, outcome, tags=[] if result.success else [outcome])
    if handover:
        handover.outcome = result
    if not result.success:
        raise CheckFailed(result)
    return result
