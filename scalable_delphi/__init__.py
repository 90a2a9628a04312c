"""Scalable Delphi: a Python function for each `delphi` command.

The names in `__all__` are the whole public interface. Every function is synchronous, and also works
inside a running event loop or a Prefect flow.
"""

from delphi_core.errors import BadInput, DelphiError

__all__ = [
    "BadInput",
    "DelphiError",
]
