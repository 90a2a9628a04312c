"""Opens a journal and its warehouse as a pair, and keeps them in step."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from delphi_core.errors import BadInput, DelphiError
from delphi_core.hashing import text_hash
from delphi_core.store import loading
from delphi_core.store import warehouse as duck
from delphi_core.store.catalogue import OriginRecord
from delphi_core.store.journal import Journal, journal_path
from delphi_core.store.pairing import NotAPair, is_behind, known_lag

_WRITER_PATIENCE = 1.0


def _locks(warehouse: Path) -> Path:
    return warehouse.with_name(f"{warehouse.name.removesuffix('.duckdb')}.locks")


def _lock(warehouse: Path, name: str) -> FileLock:
    return FileLock(_locks(warehouse) / f"{name}.lock", thread_local=False)


def is_read_only(warehouse: Path) -> bool:
    """Whether this user may not write to the pair, as in an archive."""
    locks = _locks(warehouse)
    files = [warehouse.parent, warehouse, journal_path(warehouse), locks, *locks.glob("*.lock")]
    return any(file.exists() and not os.access(file, os.W_OK) for file in files)


def is_stored(warehouse: Path) -> bool:
    if warehouse.is_dir():
        raise BadInput(f"{warehouse}: --warehouse names a file, and this is a folder.")
    return warehouse.exists() or journal_path(warehouse).exists()


def require_stored(warehouse: Path) -> None:
    if not is_stored(warehouse):
        raise BadInput(f"{warehouse}: no such warehouse. Run a study, or pass --warehouse.")


class StudyLocked(DelphiError):
    pass


@contextmanager
def study_lock(
    warehouse: Path, study: str, *, wait: bool, tell: Callable[[str], None]
) -> Iterator[None]:
    """Keep two processes from paying for one study's calls."""
    lock = _lock(warehouse, text_hash(study)[:16])
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise StudyLocked(f"another run of {study} is under way") from None
        tell(f"Another run of {study} is under way; waiting to reuse its answers.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def open_journal(warehouse: Path, *, create: bool, paired: bool = True) -> Journal:
    """The warehouse's journal, which is refused unless the two are a pair.

    `create` is for writers. A reader gets a copy in memory if the file is read-only or missing.
    Only an audit, which names every difference itself, has a use for `paired=False`.
    """
    path = journal_path(warehouse)
    if not (is_stored(warehouse) or create):
        return Journal()
    if not (path.exists() or create):
        return _restored(warehouse, None)
    if not is_read_only(warehouse):
        with _lock(warehouse, "journal"):
            if not path.exists():
                _create_journal(warehouse, path)
            journal = Journal(path)
    elif create:
        raise BadInput(
            f"{warehouse}: it or its folder is read-only, so nothing can be stored. Work on a "
            "copy, and name that with --warehouse."
        )
    else:
        journal = Journal(path, read_only=True)
    with ExitStack() as on_failure:
        on_failure.enter_context(journal)
        if paired and duck.has_content(warehouse) and known_lag(warehouse, journal) is None:
            with suppress(duck.WarehouseBusy), duck.peek(warehouse) as db:
                is_behind(db, warehouse, journal)
        on_failure.pop_all()
    return journal


def _create_journal(warehouse: Path, path: Path) -> None:
    draft = path.with_suffix(".part")
    for end in ("", "-wal", "-shm"):
        Path(f"{draft}{end}").unlink(missing_ok=True)
    try:
        with _restored(warehouse, draft) if warehouse.exists() else Journal(draft) as journal:
            if not journal.last(OriginRecord):
                journal.append(OriginRecord(journal_id=uuid.uuid4().hex))
        loading.set_aside(Path(f"{path}-wal"))
        Path(f"{path}-shm").unlink(missing_ok=True)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _restored(warehouse: Path, target: Path | None) -> Journal:
    try:
        with duck.connect(warehouse) as db:
            loading.require_every_row(db, warehouse)
            return loading.restore_journal(db, warehouse, target)
    except duck.WarehouseBusy as busy:
        raise duck.WarehouseBusy(
            f"{busy} It has no journal yet and may hold paid answers, so close it first."
        ) from None


def catch_up(warehouse: Path, journal: Journal, patience: float = _WRITER_PATIENCE) -> list[str]:
    """Load what the warehouse lacks. If that cannot be done now, return a warning instead."""
    if not journal.is_file:
        return []
    try:
        lags = known_lag(warehouse, journal) if duck.has_content(warehouse) else True
        if lags is None:
            with duck.connect(warehouse, patience=patience) as db:
                lags = is_behind(db, warehouse, journal)
        if lags:
            with _lock(warehouse, "load"):
                loading.load_file(warehouse, journal, patience)
    except duck.WarehouseBusy as busy:
        return [
            f"{busy} It is behind the journal, where every answer is safe; the next command "
            "loads the rest."
        ]
    except (NotAPair, duck.WarehouseDamaged) as error:
        return [str(error)]
    return []


@dataclass(frozen=True)
class WarehouseView:
    db: duck.Connection
    # Says so if the file is busy, and could not be brought up to its journal.
    warnings: list[str]


@contextmanager
def read_warehouse(warehouse: Path, *, file_only: bool = False) -> Iterator[WarehouseView]:
    """A read-only connection to all that is stored, in the newest format.

    The file is loaded first. Where it cannot be, a copy is built in memory, so that no other
    program can stall a reader. With `file_only`, a busy file is read as it is, or is an error.
    """
    require_stored(warehouse)
    with ExitStack() as stack:
        journal, db, warnings = None, None, []
        if journal_path(warehouse).exists():
            journal = stack.enter_context(open_journal(warehouse, create=False))
            warnings = catch_up(warehouse, journal)
        try:
            if journal is None or duck.has_content(warehouse):
                db = stack.enter_context(duck.connect(warehouse))
        except duck.WarehouseBusy as busy:
            if file_only or journal is None:
                raise
            warnings = [f"{busy} Its journal was read instead."]
        if db and journal is None and duck.is_old(db, warehouse):
            if not duck.format_of(db):
                raise BadInput(f"{warehouse}: this is not a warehouse, and it has no journal.")
            journal, db = stack.enter_context(loading.restore_journal(db, warehouse, None)), None
        may_lag = db and file_only and warnings and not duck.is_old(db, warehouse)
        if journal and not may_lag and (db is None or is_behind(db, warehouse, journal)):
            db = stack.enter_context(loading.copy_in_memory(journal, with_comments=file_only))
        assert db
        db.execute("BEGIN TRANSACTION READ ONLY")
        yield WarehouseView(db, warnings)
