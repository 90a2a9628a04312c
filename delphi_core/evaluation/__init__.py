"""Builds the evaluation's experiments as ordinary studies, and scores their results."""
