"""The Delphi method, free of Prefect. Internal: programs import `scalable_delphi`."""

__all__: list[str] = []
