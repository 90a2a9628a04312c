"""Finds a study's warehouse from any working directory, so that no answer is bought twice."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from platformdirs import user_state_path

from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.errors import DelphiError
from delphi_core.store.access import is_stored, open_journal
from delphi_core.store.catalogue import BindingRecord

Command = TypeVar("Command", bound=Callable[..., Any])


def _entry(study: Path) -> Path:
    name = sha256(os.fsencode(study.resolve())).hexdigest()[:32]
    return user_state_path("scalable-delphi", appauthor=False) / "warehouses" / name


def remember(study: Path, warehouse: Path) -> None:
    # A service's account may have no home to write to, and its runs must still go on.
    with suppress(OSError, RuntimeError):
        if _last_used(study) != warehouse.absolute():
            _entry(study).parent.mkdir(parents=True, exist_ok=True)
            _entry(study).write_bytes(os.fsencode(warehouse.absolute()))


def _last_used(study: Path) -> Path | None:
    with suppress(OSError, RuntimeError):
        if stored := _entry(study).read_bytes():
            return Path(os.fsdecode(stored))
    return None


def _studies_of(warehouse: Path) -> list[Path]:
    with open_journal(warehouse, create=False, paired=False) as journal:
        return [Path(binding.path) for binding in journal.select(BindingRecord)]


def locate(study: str | Path | None, named: str | Path | None) -> tuple[Path, list[str]]:
    """A study's warehouse, which is the `named` one if any, and what to tell the user about it."""
    if named is not None or study is None:
        return Path(DEFAULT_WAREHOUSE if named is None else named), []
    here, file = Path(DEFAULT_WAREHOUSE), Path(study).resolve()
    last, beside = _last_used(file), file.parent / DEFAULT_WAREHOUSE
    is_only_choice = (last or beside).resolve() == here.resolve() and is_stored(here)
    if not file.is_file() or is_only_choice or file in _studies_of(here):
        return here, []
    if last and is_stored(last):
        return last, [_sent_to(last, study)]
    # By the file's own name, since the folder may have been moved with its warehouse in it.
    if beside.resolve() != here.resolve() and file.name in (p.name for p in _studies_of(beside)):
        return beside, [_sent_to(beside, study)]
    if last and last.resolve() != here.resolve():
        return here, [f"{study} last used {last}, which is gone, so this uses {here}."]
    return here, []


def _sent_to(warehouse: Path, study: str | Path) -> str:
    return (
        f"{study} uses the warehouse that it used before, not this folder's. Give `sql` and "
        f"`check` --warehouse {shlex.quote(str(warehouse))}"
    )


def in_its_warehouse(command: Command) -> Command:
    """Let a function of a study `locate` its `warehouse`, and say so in its result's `warnings`."""

    @wraps(command)
    def located(*arguments: Any, warehouse: str | Path | None = None, **options: Any) -> Any:
        study = arguments[0] if arguments else options.get("study", options.get("source"))
        found, notes = locate(study, warehouse)
        try:
            result = command(*arguments, warehouse=found, **options)
        except DelphiError as error:
            for note in notes:
                error.add_note(note)
            raise
        return replace(result, warnings=(*notes, *result.warnings)) if notes else result

    return cast(Command, located)
