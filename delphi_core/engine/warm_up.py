"""Work that the end of a run needs, done while its first calls are under way."""

from contextlib import suppress
from importlib import import_module

from delphi_core.engine.options import RunOptions
from delphi_core.errors import DelphiError
from delphi_core.store.access import catch_up, open_journal


def warm_up(options: RunOptions) -> None:
    import_module("delphi_core.stats.fitting")
    import_module("delphi_core.stats.cooke")
    if not options.warehouse.exists():
        # The load at the run's end meets the same fault, and reports it.
        with suppress(DelphiError, OSError), open_journal(options.warehouse, create=False) as own:
            catch_up(options.warehouse, own, patience=0)
