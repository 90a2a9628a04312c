"""`delphi report`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

from delphi_core.audit.archive import StudyArchive, study_file, study_name
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.errors import BadInput, DelphiError
from delphi_core.estimates.judge import Judge
from delphi_core.export.destination import default_file, format_of, replacing
from delphi_core.formatting import moment
from delphi_core.report.board_page import board_page
from delphi_core.report.dossier import dossier
from delphi_core.report.notices import Notice, notices
from delphi_core.report.period import period_of
from delphi_core.report.state import Files, ReportState
from delphi_core.store.access import open_journal, read_warehouse
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import chosen_model, load_study
from delphi_core.study.moments import read_moment
from delphi_core.study.values import Study


@dataclass(frozen=True)
class Report:
    study: str
    path: Path
    as_of: datetime
    since: datetime | None
    quantities: int
    # The warnings at the top of the page.
    notices: tuple[Notice, ...]
    warnings: tuple[str, ...]


@in_its_warehouse
def report(
    study: str | Path,
    output: str | Path | None = None,
    *,
    as_of: str | date | None = None,
    summary: bool = False,
    since: str | date | None = None,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    model: str | None = None,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
) -> Report:
    """Write a study's audit dossier as one HTML file or, with `summary`, one page for a board.

    `study` is the study's file or its name. A bare day is in UTC: `as_of` means its end, and
    `since` its start. Both pages show what changed `since`; without it, they show the last
    change. Unless `as_of` is given, the study's files say what is stale.
    """
    end, start = read_moment("--as-of", as_of, time.max), read_moment("--since", since, time.min)
    if output:
        format_of(Path(output), ("html", "htm"))
    model = chosen_model(model).name if model else None
    with read_warehouse(Path(warehouse)) as reading:
        record = StudyArchive(reading.db, study_name(reading.db, study, encoding), end)
        if start and start > record.time:
            raise BadInput(f"--since: {moment(start)} is after {moment(record.time)}.")
        files = Files()
        if end is None and (file := study_file(reading.db, study, record.name)):
            try:
                loaded = load_study(
                    file,
                    model=model,
                    allow_path=allow_path,
                    encoding=encoding,
                    kept=JournalTexts(warehouse),
                )
                files = _compared(loaded, record.name, Path(warehouse))
            except (DelphiError, OSError) as error:
                files = Files(problem=str(error))
        state = ReportState(record, files)
        if not state.results:
            raise DelphiError(f"{record.name} has no estimate as of {moment(record.time)}.")
        found, period = notices(state), period_of(state, start)
        page = (board_page if summary else dossier)(state, period, found)
    path = Path(output or default_file(record.name, "summary" if summary else "report", "html"))
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")
    warnings = tuple(reading.warnings)
    return Report(record.name, path, record.time, start, len(state.results), (*found,), warnings)


def _compared(study: Study, name: str, warehouse: Path) -> Files:
    if study.name != name:
        raise BadInput(f"{study.path} now holds the study {study.name!r}.")
    with open_journal(warehouse, create=False) as journal:
        judge = Judge(study, journal)
        rulings = {quantity: judge.rule(quantity) for quantity in study.by_id}
    return Files(
        study,
        {n: r.reason or "stale" for n, r in rulings.items() if r.state != "current"},
        waiting={name: ruling.meanwhile for name, ruling in rulings.items() if ruling.meanwhile},
    )
