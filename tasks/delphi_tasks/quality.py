"""Data-quality tasks. Each stores what it found, and shows it in the Prefect UI."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from prefect.runtime import flow_run

from delphi_core.audit.checking import audit_warehouse
from delphi_core.audit.findings import CheckFailed, CheckResult, gathered
from delphi_core.audit.rules import Suite
from delphi_core.errors import DelphiError
from delphi_core.formatting import count
from delphi_core.store.analyses import store_analysis
from delphi_core.store.journal import journal_path
from delphi_tasks.artifacts import publish_table
from delphi_tasks.base import delphi_task
from delphi_tasks.validator import submit_suite


@delphi_task("check")
def check_warehouse(warehouse: Path, study: str | None = None) -> CheckResult:
    """Audit one study's rows, or all. A broken rule is in the result, and is not raised."""
    result = audit_warehouse(warehouse, study, submit_suite)
    _publish(result, study or "warehouse")
    # Storing would rebuild a lost journal from the very rows that failed.
    if not (result.success or journal_path(warehouse).exists()):
        return _warned(result, ["The result is not stored, as the warehouse has no journal."])
    try:
        return _warned(result, _store(result, warehouse, study, "warehouse"))
    except DelphiError as error:
        if result.success:
            raise
        return _warned(result, [f"The result is not in the warehouse: {error}"])


@delphi_task("guard")
def guard(label: str, warehouse: Path, suites: Callable[[], Sequence[Suite]]) -> None:
    """Stop the flow unless its data meet these suites."""
    result = gathered([submit_suite(suite) for suite in suites()])
    _publish(result, label)
    _store(result, warehouse, None, label)
    if not result.success:
        raise CheckFailed(result)


def _warned(result: CheckResult, warnings: Sequence[str]) -> CheckResult:
    return replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *warnings])))


def _store(result: CheckResult, warehouse: Path, study: str | None, subject: str) -> list[str]:
    return store_analysis(
        warehouse,
        "check",
        result,
        study=study,
        verdict="pass" if result.success else "fail",
        inputs={"subject": subject},
        flow_run_id=flow_run.get_id(),
    )


def _publish(result: CheckResult, subject: str) -> None:
    if result.success:
        rows = [
            {"suite": one.suite, "rows": f"{one.rows:,}", "rules met": str(one.rules)}
            for one in result.suites
        ]
        publish_table("check", subject, rows, "Passed.")
        return
    rows = [
        {"suite": failure.suite, "expected that": failure.rule, "row": row}
        for failure in result.failures
        for row in failure.rows
    ]
    publish_table("check", subject, rows, f"Failed {count(len(result.failures), 'rule')}.")
