"""Formulas, fault trees, networks and the value of information.

model = load_model(study.risk, study.quantities)  # or load_model(file_section(path))
result = propagate(model, {name: ... for name in model.quantities})
"""

from delphi_core.risk.inputs import Member, RiskInput
from delphi_core.risk.propagation import propagate, simulate
from delphi_core.risk.risk_model import RiskModel, file_section, load_model
from delphi_core.risk.risk_result import RiskResult

__all__ = [
    "Member",
    "RiskInput",
    "RiskModel",
    "RiskResult",
    "file_section",
    "load_model",
    "propagate",
    "simulate",
]
