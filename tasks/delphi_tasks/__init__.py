"""Thin Prefect tasks over the core. Internal."""

__all__: list[str] = []
