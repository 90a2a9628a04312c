"""`delphi export`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from delphi_core.audit.archive import StudyArchive, study_name
from delphi_core.audit.history import timelines
from delphi_core.engine.locating import in_its_warehouse
from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.engine.plan import binding_conflict
from delphi_core.errors import BadInput, DelphiError
from delphi_core.estimates.judge import Judge
from delphi_core.export import questionnaire as shared_table
from delphi_core.export import views
from delphi_core.export.briefing import open_rounds
from delphi_core.export.destination import (
    default_file,
    format_of,
    refuse_to_lose_answers,
    replacing,
)
from delphi_core.export.forms import forms_for, write_form
from delphi_core.export.register_tables import Register, read_registers
from delphi_core.export.sheets import write_csv, write_xlsx
from delphi_core.providers.model import model_warnings
from delphi_core.store.access import open_journal, read_warehouse
from delphi_core.study.folder import allowed_paths
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study
from delphi_core.study.values import Study

_NAMED_ANSWERS = (
    "Below the open rows are people's earlier answers, with their names. To keep the panel "
    "anonymous, send each person only their own open rows."
)


@dataclass(frozen=True)
class Export:
    study: str
    path: Path
    # A view's name, `register`, `questionnaire` or `forms`. The last two count rows to fill in.
    view: str
    rows: int
    warnings: tuple[str, ...]
    # The forms, which lie in the folder `path`.
    files: tuple[Path, ...] = ()


@in_its_warehouse
def export(
    study: str | Path,
    output: str | Path | None = None,
    *,
    view: str | None = None,
    format: str | None = None,
    questionnaire: bool = False,
    forms: str | Path | None = None,
    panel: str | None = None,
    register: bool = False,
    warehouse: str | Path = DEFAULT_WAREHOUSE,
    model: str | None = None,
    allow_path: Iterable[str | Path] = (),
    encoding: str = "utf-8",
) -> Export:
    """Write a study's rows of a view, `latest_estimates` by default, as CSV, Parquet or XLSX.

    `study` is the study's file or its name. With `questionnaire` it must be the file, and the
    table is the one that awaited people fill in. With no rows, raises and writes nothing.
    Where panels have `humans` tables of their own, `panel` says whose questionnaire it is.
    `forms` names a folder, into which a workbook is written for each awaited person instead.
    With `register` it is the study's `for_each` table, with each row's results beside it.
    """
    if forms and (output or view or questionnaire or (format or "xlsx").casefold() != "xlsx"):
        raise BadInput("--forms writes workbooks, and cannot go with -o, --view or another format.")
    path = Path(output) if output else None
    if register:
        if view or questionnaire or forms or panel:
            raise BadInput("--register is a table of its own. Name no other kind beside it.")
        allowed = allowed_paths(allow_path)
        loaded = load_study(
            study, model=model, allow_path=allowed, encoding=encoding, kept=JournalTexts(warehouse)
        )
        registers = read_registers(loaded, Path(study), allowed, encoding)
        format = _format(path, format, ("xlsx", "csv"))
        path = path or default_file(loaded.name, "register", format)
        return _register(loaded, registers, Path(warehouse), path, format)
    format = _format(path, format, shared_table.FORMATS if questionnaire else views.FORMATS)
    if questionnaire or forms:
        if view:
            raise BadInput("--questionnaire is a table of its own, so it cannot go with --view.")
        allowed = allowed_paths(allow_path)
        loaded = load_study(
            study, model=model, allow_path=allowed, encoding=encoding, kept=JournalTexts(warehouse)
        )
        tables = shared_table.humans_tables(loaded, Path(study), allowed, encoding, panel)
        if forms:
            return _forms(loaded, tables, Path(warehouse), Path(forms))
        return _questionnaire(loaded, tables, Path(warehouse), path, format, encoding)
    if panel:
        raise BadInput("--panel goes with --questionnaire or --forms.")
    view = view or "latest_estimates"
    with read_warehouse(Path(warehouse)) as reading:
        name = study_name(reading.db, study, encoding)
        rows = views.study_rows(reading.db, name, view)
        path = path or default_file(name, view, format)
        if format != "parquet":
            refuse_to_lose_answers(path, "utf-8")
        with replacing(path) as draft:
            views.write_rows(rows, view, draft, format)
        warnings = (*views.export_warnings(reading.db, name, rows), *reading.warnings)
        return Export(name, path, view, len(rows), warnings)


def _format(path: Path | None, named: str | None, formats: tuple[str, ...]) -> str:
    if named and named.casefold() not in formats:
        raise BadInput(f"--format: choose {' or '.join(formats)}, not {named!r}.")
    allowed = (named.casefold(),) if named else formats
    return format_of(path, allowed) if path else allowed[0]


def _register(
    study: Study, registers: list[Register], warehouse: Path, path: Path, format: str
) -> Export:
    # The risk model's libraries are slow to import, and no other export needs them.
    from delphi_core.export.register import RegisterResults

    if path.exists() and any(path.samefile(one.table.path) for one in registers):
        raise BadInput(f"{path} is the study's own table, so it is kept. Name another with -o.")
    if format == "csv" and len(registers) > 1:
        raise BadInput(f"{path}: the study has several tables. Write XLSX, with a sheet for each.")
    refuse_to_lose_answers(path, "utf-8")
    with read_warehouse(warehouse) as reading:
        changes = timelines(StudyArchive(reading.db, study.name))
    with _judging(study, warehouse) as judge:
        if not changes:
            raise DelphiError(f"{study.name} has no estimate yet, so nothing was exported.")
        results = RegisterResults(judge, changes)
        sheets = results.sheets(registers)
        warnings = dict.fromkeys([*study.warnings, *results.warnings(registers), *reading.warnings])
    with replacing(path) as draft:
        write_csv(draft, sheets[0]) if format == "csv" else write_xlsx(draft, *sheets)
    rows = sum(len(sheet.rows) for sheet in sheets)
    return Export(study.name, path, "register", rows, tuple(warnings))


@contextmanager
def _judging(study: Study, warehouse: Path) -> Iterator[Judge]:
    with open_journal(warehouse, create=False) as journal:
        if conflict := binding_conflict(study, journal):
            raise BadInput(conflict)
        yield Judge(study, journal)


def _forms(
    study: Study, tables: list[shared_table.HumansTable], warehouse: Path, folder: Path
) -> Export:
    """Panels with different `humans` get separate forms, which go back to different places."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"--forms: {folder} is a file. Name a folder.")
    with _judging(study, warehouse) as judge:
        shared_table.first_awaited(judge, tables)  # refuses if nobody is
        awaited = [(humans, open_rounds(judge, humans.panels)) for humans in tables]
    files, rows, taken = [], 0, set[str]()
    warnings = [*study.warnings, *model_warnings(study.models)]
    for humans, rounds in awaited:
        owner, place = next(iter(humans.panels)), humans.table.path
        for form in forms_for(rounds):
            stem = f"{study.name[:30]}-{owner[:20]}" if owner else study.name[:40]
            files.append(form.free_path(folder, stem, taken))
            rows += len(form.rounds)
            with replacing(files[-1]) as draft:
                write_form(draft, form)
        if not all(each.wait.people for each in rounds):
            warnings.append(f"Nobody is named in {place}. Add rows of quantity and expert to it.")
        elif rounds and not place.is_dir():
            warnings.append(
                f"To use returned forms as they are, move {place} into a folder, and name that "
                "folder as humans."
            )
    if not files:
        raise DelphiError(warnings[-1])
    return Export(study.name, folder, "forms", rows, tuple(warnings), tuple(files))


def _questionnaire(
    study: Study,
    tables: list[shared_table.HumansTable],
    warehouse: Path,
    path: Path | None,
    format: str,
    encoding: str,
) -> Export:
    with _judging(study, warehouse) as judge:
        humans, others = shared_table.first_awaited(judge, tables)
        sheet = shared_table.questionnaire(judge, humans)
    round = max(row[sheet.columns.index("round")] for row in sheet.rows[: sheet.rows_to_fill])
    owner = next(iter(humans.panels))
    stem = f"{study.name}-{owner}" if owner else study.name
    path = path or default_file(stem, f"questionnaire-{round}", format)
    refuse_to_lose_answers(path, encoding)
    with replacing(path) as draft:
        try:
            write_csv(draft, sheet, encoding) if format == "csv" else write_xlsx(draft, sheet)
        except UnicodeEncodeError:
            raise BadInput(f"{path}: {encoding} cannot hold its text. Write XLSX.") from None
        shared_table.require_same_answers(draft, judge, humans, encoding)
    warnings = [*study.warnings, *model_warnings(study.models), *others]
    if any(
        row.values
        for each in humans.standings(judge)
        for row in study.by_id[each.quantity.id].people
    ):
        warnings.append(_NAMED_ANSWERS)
    return Export(study.name, path, "questionnaire", sheet.rows_to_fill, tuple(warnings))
