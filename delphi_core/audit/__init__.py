"""Reads a study's record back: its history, and the checks behind `verify`."""
