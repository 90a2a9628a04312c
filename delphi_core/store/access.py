"""Opens a journal and its warehouse as a pair, and keeps them in step."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from delphi_core.errors import BadInput, DelphiError
from delphi_core.hashing import text_hash
from delphi_core.store import warehouse as duck
from delphi_core.store.catalogue import OriginRecord
from delphi_core.store.journal import Journal, journal_path

_WRITER_PATIENCE = 1.0
_READER_PATIENCE = 3.0


def _lock(warehouse: Path, name: str) -> FileLock:
    folder = warehouse.with_name(f"{warehouse.name.removesuffix('.duckdb')}.locks")
    return FileLock(folder / f"{name}.lock", thread_local=False)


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


def open_journal(warehouse: Path, *, create: bool) -> Journal:
    """The warehouse's journal. With nothing stored and no `create`, an empty one in memory."""
    path = journal_path(warehouse)
    if warehouse.is_dir():
        raise BadInput(f"{warehouse}: --warehouse names a file, and this is a folder.")
    if not (create or path.exists() or warehouse.exists()):
        return Journal()
    with _lock(warehouse, "journal"):
        if not path.exists():
            _create_journal(warehouse, path)
        return Journal(path)


def _create_journal(warehouse: Path, path: Path) -> None:
    draft = path.with_suffix(".part")
    for leftover in (f"{file}{end}" for file in (draft, path) for end in ("", "-wal", "-shm")):
        Path(leftover).unlink(missing_ok=True)
    try:
        if warehouse.exists():
            with (
                duck.connect(warehouse, read_only=True, patience=_READER_PATIENCE) as source,
                duck.restore_journal(source, warehouse, draft),
            ):
                pass
        with Journal(draft) as journal:
            if not journal.last(OriginRecord):
                journal.append(OriginRecord(journal_id=uuid.uuid4().hex))
        draft.rename(path)
    except duck.WarehouseBusy as busy:
        raise DelphiError(
            f"{busy} It has no journal yet and may hold paid answers, so close it first."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def require_pair(warehouse: Path, journal: Journal) -> None:
    """Refuse, before any call, a warehouse that this journal could never be loaded into."""
    if warehouse.exists():
        with (
            suppress(duck.WarehouseBusy),
            duck.connect(warehouse, read_only=True, patience=0) as db,
        ):
            duck.is_behind(db, warehouse, journal)


def catch_up(warehouse: Path, journal: Journal, patience: float = _WRITER_PATIENCE) -> list[str]:
    """Load what the warehouse lacks. If it is busy, return a warning instead."""
    try:
        if warehouse.exists():
            with duck.connect(warehouse, read_only=True, patience=patience) as db:
                if not duck.is_behind(db, warehouse, journal):
                    return []
        with (
            _lock(warehouse, "load"),
            duck.connect(warehouse, read_only=False, patience=patience) as db,
        ):
            duck.load(db, warehouse, journal)
    except duck.WarehouseBusy as busy:
        return [
            f"{busy} It is behind the journal, where every answer is safe; the next command "
            "loads the rest."
        ]
    return []


@dataclass(frozen=True)
class Reading:
    db: duck.Connection
    # Says so if the warehouse is behind its journal.
    warnings: list[str]


@contextmanager
def read_warehouse(warehouse: Path) -> Iterator[Reading]:
    """A read-only connection to the warehouse, loaded first if it is free."""
    has_journal = journal_path(warehouse).exists()
    if not (has_journal or warehouse.exists()):
        raise BadInput(f"{warehouse}: no such warehouse. Run a study, or pass --warehouse.")
    warnings = []
    if has_journal:
        with open_journal(warehouse, create=False) as journal:
            warnings = catch_up(warehouse, journal)
    with duck.connect(warehouse, read_only=True, patience=_READER_PATIENCE) as db:
        if not has_journal and duck.is_behind(db, warehouse, None):
            if not duck.format_of(db):
                raise BadInput(f"{warehouse}: this is not a warehouse, and it has no journal.")
            with (
                duck.restore_journal(db, warehouse, None) as journal,
                duck.connect(Path(":memory:"), read_only=False, patience=0) as copy,
            ):
                duck.load(copy, warehouse, journal)
                yield Reading(copy, warnings)
            return
        db.execute("BEGIN TRANSACTION READ ONLY")
        yield Reading(db, warnings)


@contextmanager
def read_current(warehouse: Path) -> Iterator[Reading]:
    """Like `read_warehouse`, but never behind: if it is busy, a copy is built in memory.

    For flows that go on from a run's results, which another program must not be able to stall.
    """
    with ExitStack() as stack:
        try:
            reading = stack.enter_context(read_warehouse(warehouse))
            warnings = reading.warnings
        except duck.WarehouseBusy as busy:
            warnings = [f"{busy} Its journal was read instead."]
        if warnings:
            stack.close()
            db = stack.enter_context(duck.connect(Path(":memory:"), read_only=False, patience=0))
            with open_journal(warehouse, create=False) as journal:
                duck.load(db, warehouse, journal)
            reading = Reading(db, warnings)
        yield reading
