"""Puts off modules that a library imports whether or not they are used.

Only for processes that this package owns. `importlib.util.LazyLoader` will not do, as an `import`
statement or the import of a submodule is enough to wake it.
"""

import sys
import threading
from collections.abc import Collection, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


@cache
def defer_imports(*names: str) -> None:
    """Each of these modules runs when a name that it lacks is first looked up in it.

    A package's submodules may then be imported before it has run, which not every package allows.
    """
    sys.meta_path.insert(0, _DeferringFinder(names))


class _DeferringFinder:
    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._names else None
        if not (spec and type(spec.loader) is SourceFileLoader):
            return None
        spec.loader = _DeferringLoader(name, spec.loader.path)
        return spec


class _DeferringLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        run_it = super().exec_module
        running, has_begun = threading.RLock(), False

        def look_up(name: str) -> object:
            nonlocal has_begun
            with running:
                if not has_begun:
                    has_begun = True
                    try:
                        run_it(module)
                    except BaseException:
                        has_begun = False
                        raise
            if name in vars(module) or vars(module)["__getattr__"] is not look_up:
                return getattr(module, name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = look_up
