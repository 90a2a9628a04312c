"""Formulas, fault trees, networks and the value of information."""
