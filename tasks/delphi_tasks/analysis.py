"""The tasks of `risk` and `stress`. The work comes as a function, which Prefect does not copy."""

from collections.abc import Callable

from delphi_core.risk.risk_result import RiskResult
from delphi_core.stress.stress_result import StressResult
from delphi_tasks.base import delphi_task


@delphi_task("propagate")
def propagate_estimates(label: str, solve: Callable[[], RiskResult]) -> RiskResult:
    return solve()


@delphi_task("test effects")
def judge_effects(label: str, judge: Callable[[], StressResult]) -> StressResult:
    return judge()


@delphi_task("store")
def store_outcome(label: str, store: Callable[[], list[str]]) -> list[str]:
    """Returns any warning that the warehouse is behind."""
    return store()
