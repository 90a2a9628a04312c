"""Spares most tests the DuckDB work that they do not look at, which was half of their time."""

import shutil
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from delphi_core.store import loading
from delphi_core.store.journal import Journal

_load_file = loading.load_file


@cache
def _empty_warehouse():
    folder = tempfile.TemporaryDirectory()
    with Journal() as journal:
        _load_file(Path(folder.name, "empty.duckdb"), journal, 0)
    return folder


def _load_into_a_copy_of_the_empty_one(path, journal, patience):
    if not path.exists():
        shutil.copyfile(Path(_empty_warehouse().name, "empty.duckdb"), path)
    _load_file(path, journal, patience)


@contextmanager
def created_by_copying():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "load_file", _load_into_a_copy_of_the_empty_one)
        patch.setattr("delphi_flows.launch.create_warehouse", lambda _: None)
        yield


@contextmanager
def loaded_when_read():
    """A run leaves its rows in the journal, as if the file were busy. A reader loads them."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (
            "delphi_core.engine.run",
            "delphi_core.store.analyses",
            "scalable_delphi.commands.run",
        ):
            patch.setattr(f"{module}.catch_up", lambda *_, **__: [])
        yield
