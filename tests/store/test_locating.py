"""A study finds its answers from any working directory."""

import shutil
from pathlib import Path

import pytest

import scalable_delphi as delphi
from tests.project import question

pytestmark = pytest.mark.loads_at_once

PANEL = {"size": 1, "rounds": 1}


@pytest.fixture
def study(project):
    return project.study(panel=PANEL, file="h/study.yaml", risk={"outputs": {"twice": "2 * a"}})


@pytest.mark.parametrize(("first", "second"), [(".", "h"), ("h", ".")])
def test_another_folder_pays_nothing(project, server, study, monkeypatch, first, second):
    monkeypatch.chdir(project.root / first)
    assert not any("--warehouse" in warning for warning in delphi.run(study).warnings)
    monkeypatch.chdir(project.root / second)
    advice = f"--warehouse {project.root / first / 'warehouse.duckdb'}"
    for name in ("run", "status", "risk", "history", "export", "report", "verify"):
        assert getattr(delphi, name)(study).warnings[0].endswith(advice), name
    assert delphi.run(study=study, dry_run=True).calls == 0
    assert len(server.calls) == 1
    assert not list(Path().glob("warehouse.*"))


def test_experiments_and_the_command_line_find_it_too(project, monkeypatch):
    asked = [question(name, known=0.2, evidence=[{"id": "e", "text": "E."}]) for name in "abc"]
    study = project.study(asked, PANEL)
    delphi.run(study, warehouse="my own.duckdb")
    advice = f"--warehouse '{project.root / 'my own.duckdb'}'"
    for experiment in (delphi.stress, delphi.evaluate_calibration):
        assert experiment(study, dry_run=True).warnings[0].endswith(advice)
    assert advice in project.invoke("verify", study).stderr
    assert advice in project.invoke("history", study, "unknown", expect=2).stderr


def test_a_named_warehouse_wins_and_then_the_working_directorys(server, study):
    delphi.run(study, warehouse="other.duckdb")
    assert delphi.run(study, warehouse="warehouse.duckdb").calls == 1
    delphi.run(study, warehouse="other.duckdb", fresh=True)
    assert delphi.verify(study).checked["replies"] == 1


def test_with_no_state_folder_it_looks_beside_the_study(project, study, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.write("a file", "")))
    assert delphi.run(study, warehouse="h/warehouse.duckdb").ok
    assert delphi.run(study).calls == 0
    shutil.move("h", "moved")
    assert delphi.run("moved/study.yaml", adopt=True).calls == 0
    delphi.run(project.study(panel=PANEL, file="moved/new.yaml", name="new"))
    assert project.rows("SELECT study FROM estimates") == [("new",)]


def test_a_last_warehouse_that_is_gone_is_named(study):
    delphi.run(study, warehouse="drive/warehouse.duckdb")
    shutil.rmtree("drive")
    assert "drive/warehouse.duckdb, which is gone" in delphi.status(study).warnings[0]
