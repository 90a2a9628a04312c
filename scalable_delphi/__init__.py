"""Scalable Delphi: a Python function for each `delphi` command.

The names in `__all__` are the whole public interface. Every function is synchronous, and also works
inside a running event loop or a Prefect flow.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delphi_core.engine.forecast import Forecast
    from delphi_core.engine.options import Progress
    from delphi_core.engine.outcomes import QuantityResult, RunResult, RunStopped
    from delphi_core.errors import BadInput, DelphiError
    from delphi_core.estimates.pool_result import PoolResult
    from delphi_core.evaluation.alignment import Alignment
    from delphi_core.evaluation.calibration import Calibration
    from delphi_core.evaluation.personas import PersonaAblation
    from delphi_core.evaluation.sensitivity import Sensitivity
    from delphi_core.quality.findings import CheckResult
    from delphi_core.risk.risk_result import RiskResult
    from delphi_core.stress.stress_result import StressResult
    from scalable_delphi.checking import check
    from scalable_delphi.evaluating import (
        evaluate_alignment,
        evaluate_calibration,
        evaluate_personas,
        evaluate_sensitivity,
    )
    from scalable_delphi.examples import init
    from scalable_delphi.exporting import Export, export
    from scalable_delphi.histories import History, history
    from scalable_delphi.pooling import pool
    from scalable_delphi.propagating import risk
    from scalable_delphi.querying import sql
    from scalable_delphi.reporting import Report, report
    from scalable_delphi.running import StudyStatus, run, status
    from scalable_delphi.scheduling import serve
    from scalable_delphi.stressing import stress
    from scalable_delphi.verifying import Verification, verify

__all__ = [
    "Alignment",
    "BadInput",
    "Calibration",
    "CheckResult",
    "DelphiError",
    "Export",
    "Forecast",
    "History",
    "PersonaAblation",
    "PoolResult",
    "Progress",
    "QuantityResult",
    "Report",
    "RiskResult",
    "RunResult",
    "RunStopped",
    "Sensitivity",
    "StressResult",
    "StudyStatus",
    "Verification",
    "check",
    "evaluate_alignment",
    "evaluate_calibration",
    "evaluate_personas",
    "evaluate_sensitivity",
    "export",
    "history",
    "init",
    "pool",
    "report",
    "risk",
    "run",
    "serve",
    "sql",
    "status",
    "stress",
    "verify",
]

# Imported on first use, so that a quick command does not wait for another's libraries.
_HOMES = {
    "delphi_core.engine.forecast": ["Forecast"],
    "delphi_core.engine.outcomes": ["QuantityResult", "RunResult", "RunStopped"],
    "delphi_core.engine.options": ["Progress"],
    "delphi_core.errors": ["BadInput", "DelphiError"],
    "delphi_core.evaluation.alignment": ["Alignment"],
    "delphi_core.evaluation.calibration": ["Calibration"],
    "delphi_core.evaluation.personas": ["PersonaAblation"],
    "delphi_core.evaluation.sensitivity": ["Sensitivity"],
    "delphi_core.estimates.pool_result": ["PoolResult"],
    "delphi_core.quality.findings": ["CheckResult"],
    "delphi_core.risk.risk_result": ["RiskResult"],
    "delphi_core.stress.stress_result": ["StressResult"],
    "scalable_delphi.checking": ["check"],
    "scalable_delphi.evaluating": [
        "evaluate_alignment",
        "evaluate_calibration",
        "evaluate_personas",
        "evaluate_sensitivity",
    ],
    "scalable_delphi.examples": ["init"],
    "scalable_delphi.exporting": ["Export", "export"],
    "scalable_delphi.histories": ["History", "history"],
    "scalable_delphi.pooling": ["pool"],
    "scalable_delphi.propagating": ["risk"],
    "scalable_delphi.querying": ["sql"],
    "scalable_delphi.reporting": ["Report", "report"],
    "scalable_delphi.running": ["StudyStatus", "run", "status"],
    "scalable_delphi.scheduling": ["serve"],
    "scalable_delphi.stressing": ["stress"],
    "scalable_delphi.verifying": ["Verification", "verify"],
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
