"""Settings for the processes that this package owns. A user's own program is left alone."""

import gc


def collect_garbage_rarely() -> None:
    """Prefect and the SDKs hold millions of objects, which the collector would keep revisiting."""
    gc.set_threshold(50_000, 20, 20)
