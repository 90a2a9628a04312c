"""Kept apart from the plan, so that the command line starts without SciPy."""

DEFAULT_REPLICATES = 3
