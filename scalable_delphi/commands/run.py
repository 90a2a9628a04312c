"""`delphi run` and `delphi status`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, overload

from delphi_core.engine.forecast import Forecast
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE, Progress, RunOptions
from delphi_core.engine.outcomes import QuantityStatus, RunResult, shown_status
from delphi_core.engine.plan import binding_conflict
from delphi_core.engine.run import dry_run as forecast_run
from delphi_core.estimates.cautions import summarised
from delphi_core.estimates.judge import Judge
from delphi_core.plain import data_frame
from delphi_core.providers.model import model_warnings
from delphi_core.providers.registry import DEFAULT_CONCURRENCY
from delphi_core.store.access import catch_up, open_journal
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study
from delphi_flows.launch import elicit_studies

if TYPE_CHECKING:
    import polars


class _RunArguments(TypedDict, total=False):
    warehouse: str | Path
    quantities: str | Iterable[str] | None
    model: str | None
    concurrency: int
    budget: float | None
    fresh: bool
    adopt: bool
    offline: bool
    dask: str | None
    reread: str | Path | Iterable[str | Path]
    allow_path: Iterable[str | Path]
    encoding: str
    on_progress: Callable[[Progress], None] | None


@overload
def run(
    study: str | Path, *, dry_run: Literal[True], **options: Unpack[_RunArguments]
) -> Forecast: ...
@overload
def run(
    study: str | Path, *, dry_run: Literal[False] = False, **options: Unpack[_RunArguments]
) -> RunResult: ...
@in_its_warehouse
def run(
    study: str | Path,
    *,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    quantities: str | Iterable[str] | None = None,
    model: str | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    fresh: bool = False,
    adopt: bool = False,
    offline: bool = False,
    dry_run: bool = False,
    dask: str | None = None,
    reread: str | Path | Iterable[str | Path] = (),
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
    on_progress: Callable[[Progress], None] | None = None,
) -> RunResult | Forecast:
    """Elicit what is new or stale in a study file; with `dry_run`, only say what that would take.

    `quantities` limits it to these ids, or families' ids, and to what they depend on.
    `reread` names files or folders whose kept text gives way to what today's extractor reads.
    A quantity that fails is reported in the result, whose `ok` is then false. Raises `BadInput`
    before any call, and `RunStopped` for a bad key, an unknown model, no credit or an outage.
    """
    loaded = load_study(
        study,
        model=model,
        allow_path=allow_path,
        encoding=encoding,
        kept=JournalTexts(warehouse),
        reread=reread,
    )
    named = [quantities] if isinstance(quantities, str) else quantities
    options = RunOptions(
        Path(warehouse),
        concurrency,
        budget,
        fresh=fresh,
        adopt=adopt,
        offline=offline,
        dask=dask,
        quantities=None if named is None else tuple(named),
        on_progress=on_progress,
    )
    if dry_run:
        return forecast_run([loaded], options)
    return elicit_studies([loaded], options)[0]


@dataclass(frozen=True)
class StudyStatus:
    study: str
    quantities: tuple[QuantityStatus, ...]
    warnings: tuple[str, ...]

    def frame(self) -> "polars.DataFrame":
        return data_frame(self.quantities, {"quantity": str, "stale": bool, "reason": str})


@in_its_warehouse
def status(
    study: str | Path,
    *,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    model: str | None = None,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
) -> StudyStatus:
    """Say what is stale and why, and what is approved. Calls no model."""
    loaded = load_study(
        study, model=model, allow_path=allow_path, encoding=encoding, kept=JournalTexts(warehouse)
    )
    with open_journal(Path(warehouse), create=False) as journal:
        judge = Judge(loaded, journal)
        warnings = [*loaded.warnings, *model_warnings(loaded.models)]
        warnings += filter(None, [binding_conflict(loaded, journal)])
        warnings += summarised(
            (name, caution)
            for name in loaded.by_id
            for caution in judge.standings[name].vetted.cautions
        )
        if journal.path:
            warnings += catch_up(Path(warehouse), journal, patience=0)
        rulings = {name: judge.rule(name) for name in loaded.by_id}
    found = (shown_status(name, ruling) for name, ruling in rulings.items())
    return StudyStatus(loaded.name, tuple(found), tuple(warnings))
