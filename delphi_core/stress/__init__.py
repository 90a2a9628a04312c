"""Evidence ablation and counterfactuals: the studies to run, and what their results say."""

from delphi_core.stress.analysis import OutputShift, scenario_shifts, stress_effects
from delphi_core.stress.plan import DEFAULT_REPLICATES, Question, StressPlan, plan_stress

__all__ = [
    "DEFAULT_REPLICATES",
    "OutputShift",
    "Question",
    "StressPlan",
    "plan_stress",
    "scenario_shifts",
    "stress_effects",
]
