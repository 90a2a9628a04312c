"""Scalable Delphi."""

__all__: list[str] = []
