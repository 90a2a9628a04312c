"""Prefect flows. Internal, but for the entry points in deployments/prefect.yaml."""

__all__: list[str] = []
