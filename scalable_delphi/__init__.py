"""Scalable Delphi: a Python function for each `delphi` command.

The names in `__all__` are the whole public interface. Every function is synchronous, and also works
inside a running event loop or a Prefect flow.
"""

import ast
from importlib import import_module
from pathlib import Path

# Names are imported on first use, so that a quick command does not wait for another's libraries.
# lazy_loader reads a stub in the same way, but cannot follow an import into another package.
_HOMES = {
    imported.name: line.module
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    for imported in line.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
