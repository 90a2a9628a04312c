"""Work that a run needs later, each piece done while the run waits for something else.

A fault here is met again where the work is needed, and is reported there.
"""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from delphi_core.errors import DelphiError
from delphi_core.providers.model import Model
from delphi_core.providers.registry import adapter_type
from delphi_core.store.access import catch_up, open_journal


def create_warehouse(warehouse: Path) -> None:
    if not warehouse.exists():
        with suppress(DelphiError, OSError), open_journal(warehouse, create=False) as journal:
            catch_up(warehouse, journal, patience=0)


def import_adapters(models: Iterable[Model]) -> None:
    with suppress(ImportError):
        for model in models:
            if not model.is_local:
                adapter_type(model)


def import_statistics() -> None:
    import_module("delphi_core.stats.fitting")
    import_module("delphi_core.stats.cooke")
