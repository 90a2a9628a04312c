"""Argument parsing and terminal output. Internal."""

__all__: list[str] = []
