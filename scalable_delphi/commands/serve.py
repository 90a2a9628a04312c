"""`delphi serve`."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any

from delphi_core.engine.locating import locate
from delphi_core.engine.options import RunOptions
from delphi_core.engine.plan import binding_conflict
from delphi_core.errors import BadInput
from delphi_core.providers.model import model_warnings
from delphi_core.providers.registry import DEFAULT_CONCURRENCY, require_access
from delphi_core.store.access import open_journal
from delphi_core.study.durations import parse_duration
from delphi_core.study.folder import allowed_paths
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import chosen_model, load_study


def _interval(every: str | timedelta | None) -> timedelta | None:
    try:
        interval = parse_duration(every) if isinstance(every, str) else every
    except ValueError as error:
        raise BadInput(f"--every: {error}.") from None
    if interval is not None and interval < timedelta(seconds=1):
        raise BadInput("--every: the shortest interval is 1s.")
    return interval


def serve(
    *studies: str | Path,
    every: str | timedelta | None = None,
    cron: str | None = None,
    warehouse: str | Path | None = None,
    model: str | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    host: str = "127.0.0.1",
    port: int = 4200,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
    on_ready: Callable[[str], None] = print,
    on_message: Callable[[str], None] = print,
) -> None:
    """Check each study now and then on a schedule, and elicit what is stale. Blocks until Ctrl-C.

    Joins the configured Prefect server, or one at `host` and `port`, or else starts one there.
    `on_ready` gets the address of its UI. `budget` applies to each study, per rolling 24 hours.
    """
    if not studies or (every is None) == (cron is None):
        raise BadInput("serve needs at least one study, and either --every or --cron.")
    interval = _interval(every)
    shared: dict[str, Any] = {
        "model": chosen_model(model).name if model else None,
        "allow_path": [str(path.absolute()) for path in allowed_paths(allow_path)],
        "encoding": encoding,
    }
    parameters: dict[str, dict[str, Any]] = {}
    for path in studies:
        found, notes = locate(path, warehouse)
        study = load_study(path, **shared, kept=JournalTexts(found))
        if study.name in parameters:
            raise BadInput(f"{path}: another of these studies is also named {study.name!r}.")
        options = RunOptions(found.absolute(), concurrency, budget)
        with open_journal(options.warehouse, create=False) as journal:
            if conflict := binding_conflict(study, journal):
                raise BadInput(conflict)
        for seated in study.models:
            require_access(seated)
        for warning in (*notes, *study.warnings, *model_warnings(study.models)):
            on_message(f"warning: {warning}")
        parameters[study.name] = shared | {
            "study": str(Path(path).absolute()),
            "warehouse": str(options.warehouse),
            "concurrency": concurrency,
            "budget": budget,
        }

    from delphi_flows.refresh import refresh
    from delphi_flows.runtime.runner import serve_refreshes

    serve_refreshes(refresh, parameters, interval, cron, host, port, on_message, on_ready)
