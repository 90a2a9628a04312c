"""Prefect flows. Internal, but for the entry points in deployments/prefect.yaml."""

import delphi_tasks  # noqa: F401  # turns telemetry off before any flow imports Prefect

__all__: list[str] = []
