"""Settings for the processes that this package owns. A user's own program is left alone."""

import gc
import sys
from functools import cache


@cache
def collect_garbage_rarely() -> None:
    """Prefect and the SDKs hold millions of objects, which the collector would keep revisiting."""
    gc.set_threshold(50_000, 20, 20)
    modules = len(sys.modules)

    def spare_what_imports_made(phase: str, _: object) -> None:
        nonlocal modules
        if phase == "start" and len(sys.modules) > modules:
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(spare_what_imports_made)
