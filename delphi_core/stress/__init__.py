"""Evidence ablation and counterfactuals: the studies to run, and what their results say."""

from delphi_core.stress.analysis import scenario_shifts, stress_effects
from delphi_core.stress.plan import plan_stress

__all__ = ["plan_stress", "scenario_shifts", "stress_effects"]
