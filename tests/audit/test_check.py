"""`delphi check`, on a warehouse that the engine wrote and a user then damaged."""

import shutil
import subprocess
import sys

import duckdb
import pytest

import scalable_delphi as delphi
from delphi_core.audit.checking import audit_warehouse
from delphi_core.store.journal import journal_path
from delphi_tasks.validator import submit_suite
from tests.loopback import ModelServer, Reply, answer
from tests.project import MODEL, Project, prefect_post, question

PEOPLE = "quantity,expert,round,p05,p25,p50,p75,p95\na,A,1,.1,.2,.3,.4,.6\na,A,2,.1,.2,{},.4,.6\n"
HOLD = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Every pool, a person, inherited replies, given values, an override and a missing expert."""
    project = Project(tmp_path_factory.mktemp("sound"))
    warehouse = project.root / "warehouse.duckdb"
    project.write(
        "over.csv", "quantity,low,estimate,high,by,reason,expires\nb,.1,.2,.3,X,Y,2999-01-01"
    )
    quantities = [
        question("a"),
        question("b", known=0.3),
        {"id": "fixed", "unit": "days", "given": 4},
        {"id": "pert", "unit": "days", "given": {"min": 1, "mode": 2, "max": 9}},
    ]
    with ModelServer() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        server.respond = lambda call: (
            Reply(ending="refused") if call.role == "Insurance Actuary" else None
        )
        for median, pool in [(0.3, "mean"), (0.25, "median"), (0.25, "logodds"), (0.25, "cooke")]:
            project.write("people.csv", PEOPLE.format(median))
            panel = {"size": 3, "humans": "people.csv", "pool": pool}
            study = project.study(quantities, panel, overrides="over.csv")
            assert delphi.run(study, warehouse=warehouse).ok
    rows = project.rows("SELECT count(copied_from) FROM replies", warehouse=warehouse)
    assert rows[0][0] > 0
    return warehouse


@pytest.fixture
def warehouse(sound, tmp_path):
    for file in (sound, journal_path(sound)):
        shutil.copy(file, tmp_path)
    return tmp_path / sound.name


def damage(warehouse, statement):
    with duckdb.connect(warehouse) as db:
        db.execute(statement)


def test_a_sound_warehouse_passes_and_the_result_is_stored(warehouse):
    result = delphi.check(warehouse=warehouse)
    assert result.failures == ()
    assert result.success
    rows = {suite.suite: suite.rows for suite in result.suites}
    assert (rows["results"], rows["judgements"]) == (10, 16)
    stored = delphi.sql("SELECT kind, verdict FROM analyses", warehouse=warehouse)
    assert stored.rows() == [("check", "pass")]


# A statement, the suite that must notice it, and what that suite must name.
DAMAGE = [
    ("UPDATE results SET p95 = p95 + 1e-6 WHERE pool = 'cooke'", "aggregates", "p95 (stored"),
    ("UPDATE results SET estimate = 3 WHERE quantity = 'pert'", "aggregates", "trial · pert"),
    ("UPDATE replies SET high = 25 WHERE seat = 'B' AND round = 1", "judgements", "high 25"),
    ("UPDATE replies SET low = NULL WHERE seat = 'A' AND round = 1", "judgements", "expert A"),
    ("DELETE FROM runs WHERE seq = 1", "tables", "runs"),
    ("INSERT INTO results FROM results WHERE quantity = 'fixed'", "results", "trial · fixed"),
    ("UPDATE texts SET text = 'Else.' WHERE seq = 1", "journal", "texts · seq 1"),
]


@pytest.mark.parametrize(
    "cases",
    [
        DAMAGE[:2],
        DAMAGE[2:],
        [("DELETE FROM replies", "rounds", "judgements 0, panelists 2")],
        [("DROP TABLE closings", "tables", "closings")],
    ],
    ids=["changed results", "changed rows", "an emptied table", "a dropped table"],
)
def test_damage_is_found_and_its_rows_are_named(warehouse, cases):
    damage(warehouse, ";".join(statement for statement, _, _ in cases))
    result = audit_warehouse(warehouse, None, submit_suite)
    assert not result.success
    for _, suite, named in cases:
        assert any(named in row for f in result.failures if f.suite == suite for row in f.rows)


def test_the_command_fails_and_the_ui_names_the_row(warehouse, folder, prefect_api):
    damage(warehouse, "UPDATE results SET estimate = estimate / 2 WHERE quantity = 'b'")
    done = folder.invoke("check", expect=1)
    assert "trial · b · result" in done.stderr
    assert "Calculating" not in done.stdout + done.stderr
    assert folder.rows("SELECT kind, verdict FROM analyses") == [("check", "fail")]
    keys = {"key": {"any_": ["warehouse-check"]}}
    (artifact,) = prefect_post(prefect_api, "/artifacts/latest/filter", artifacts=keys)
    assert "result" in artifact["data"]
    assert artifact["description"].startswith("Failed")


def test_a_damaged_warehouse_does_not_become_the_journal(warehouse):
    journal_path(warehouse).unlink()
    damage(warehouse, "UPDATE results SET estimate = estimate / 2")
    assert not delphi.check(warehouse=warehouse).success
    assert not journal_path(warehouse).exists()


def test_a_busy_warehouse_passes_on_its_journal_and_says_so(warehouse):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, warehouse], **pipes) as holder:
        holder.stdout.readline()
        result = audit_warehouse(warehouse, "trial", submit_suite)
    assert result.success
    assert "in place of the warehouse" in result.warnings[-1]


def test_no_answer_at_all_fails_but_one_failed_quantity_does_not(project, server):
    server.respond = lambda call: answer(0.2) if "Will b" in call.user else Reply(ending="refused")
    panel = {"model": MODEL, "size": 1, "rounds": 1}
    project.study([question("a")], panel)
    project.run()
    warehouse = project.root / "warehouse.duckdb"
    (failure,) = audit_warehouse(warehouse, "trial", submit_suite).failures
    assert failure.rows == ("trial (panel_results 0)",)
    project.study([question("a"), question("b")], panel)
    project.run()
    assert audit_warehouse(warehouse, "trial", submit_suite).success
    assert not audit_warehouse(warehouse, "another", submit_suite).success


def test_a_missing_warehouse_is_bad_input(folder):
    with pytest.raises(delphi.BadInput, match="no such warehouse"):
        delphi.check()
