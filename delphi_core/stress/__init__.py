"""Evidence ablation and counterfactuals: the studies to run, and what their results say."""
