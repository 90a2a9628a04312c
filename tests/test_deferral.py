"""A deferred module is the real one to whoever uses it, and costs nothing until then."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from delphi_cli import app
from delphi_core.deferral import defer_imports
from delphi_tasks import validator_process

PACKAGE = """
import time
from heavy.part import SMALL
import runs
runs.seen.append("heavy")
time.sleep(0.05)
LARGE = SMALL + 1
"""


@pytest.fixture
def runs(folder, monkeypatch):
    """What has run of the package `heavy`, which is deferred."""
    folder.write("runs.py", "seen = []")
    folder.write("heavy/__init__.py", PACKAGE)
    folder.write("heavy/part.py", "SMALL = 1")
    monkeypatch.syspath_prepend(folder.root)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    defer_imports.__wrapped__("heavy", "absent_package")
    yield import_module("runs").seen
    for name in ("runs", "heavy", "heavy.part"):
        sys.modules.pop(name, None)


def test_it_runs_once_and_only_when_a_name_is_wanted(runs):
    import heavy
    from heavy.part import SMALL

    assert (SMALL, runs) == (1, [])
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: heavy.LARGE, range(4))) == [2] * 4
    assert not hasattr(heavy, "MEDIUM")
    assert runs == ["heavy"]


def test_its_own_lookup_is_used(runs, folder):
    folder.write("heavy/__init__.py", "def __getattr__(name): return name.lower()")
    assert import_module("heavy").LARGE == "large"


def test_a_fault_in_it_is_told_every_time(runs, folder):
    folder.write("heavy/__init__.py", "import absent_package")
    for _ in range(2):
        with pytest.raises(ModuleNotFoundError, match="absent_package"):
            import_module("heavy").LARGE  # noqa: B018


def test_every_module_that_is_deferred_can_still_be_used():
    program = """
import sys
from importlib import import_module
from delphi_core.deferral import defer_imports

defer_imports(*sys.argv[1:])
for module in list(map(import_module, sys.argv[1:])):
    names = len(vars(module))
    hasattr(module, "anything")
    assert len(vars(module)) > names, f"{module.__name__} was not deferred"
"""
    names = [*app.SELDOM_USED, *validator_process.SELDOM_USED]
    subprocess.run([sys.executable, "-c", program, *names], check=True)


def test_what_is_not_installed_stays_absent(runs):
    with pytest.raises(ModuleNotFoundError):
        import_module("absent_package")
