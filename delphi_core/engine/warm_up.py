"""Work that the end of a run needs, done while its first calls are under way."""

import asyncio
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from delphi_core.engine.options import RunOptions
from delphi_core.errors import DelphiError
from delphi_core.store.access import catch_up, open_journal

_QUICK_RUN_SECONDS = 0.4


async def warm_up(options: RunOptions) -> None:
    await asyncio.gather(asyncio.to_thread(_import_statistics), asyncio.sleep(_QUICK_RUN_SECONDS))
    # A run that has ended by now would only have opened its warehouse twice.
    if not options.warehouse.exists():
        await asyncio.to_thread(_create_warehouse, options.warehouse)


def _import_statistics() -> None:
    import_module("delphi_core.stats.fitting")
    import_module("delphi_core.stats.cooke")


def _create_warehouse(warehouse: Path) -> None:
    # The load at the run's end meets the same fault, and reports it.
    with suppress(DelphiError, OSError), open_journal(warehouse, create=False) as journal:
        catch_up(warehouse, journal, patience=0)
