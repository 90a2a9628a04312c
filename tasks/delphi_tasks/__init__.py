"""Thin Prefect tasks over the core. Internal.

Prefect and Great Expectations read their telemetry switches on import, so they are set here: off,
unless the user's environment says otherwise.
"""

import os

__all__: list[str] = []

if os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false").lower() in ("false", "0"):
    os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
