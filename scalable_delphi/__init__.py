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
    from scalable_delphi.commands.check import check
    from scalable_delphi.commands.evaluate import (
        evaluate_alignment,
        evaluate_calibration,
        evaluate_personas,
        evaluate_sensitivity,
    )
    from scalable_delphi.commands.export import Export, export
    from scalable_delphi.commands.history import History, history
    from scalable_delphi.commands.init import init
    from scalable_delphi.commands.pool import pool
    from scalable_delphi.commands.report import Report, report
    from scalable_delphi.commands.risk import risk
    from scalable_delphi.commands.run import StudyStatus, run, status
    from scalable_delphi.commands.serve import serve
    from scalable_delphi.commands.sql import sql
    from scalable_delphi.commands.stress import stress
    from scalable_delphi.commands.verify import Verification, verify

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
    "scalable_delphi.commands.check": ["check"],
    "scalable_delphi.commands.evaluate": [
        "evaluate_alignment",
        "evaluate_calibration",
        "evaluate_personas",
        "evaluate_sensitivity",
    ],
    "scalable_delphi.commands.init": ["init"],
    "scalable_delphi.commands.export": ["Export", "export"],
    "scalable_delphi.commands.history": ["History", "history"],
    "scalable_delphi.commands.pool": ["pool"],
    "scalable_delphi.commands.risk": ["risk"],
    "scalable_delphi.commands.sql": ["sql"],
    "scalable_delphi.commands.report": ["Report", "report"],
    "scalable_delphi.commands.run": ["StudyStatus", "run", "status"],
    "scalable_delphi.commands.serve": ["serve"],
    "scalable_delphi.commands.stress": ["stress"],
    "scalable_delphi.commands.verify": ["Verification", "verify"],
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
