"""Pooling, fitting and scoring: plain functions with no I/O."""
