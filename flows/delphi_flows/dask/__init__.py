"""Runs the rounds of a run's quantities on Dask workers."""
