"""The journal and the warehouse after copies, kills and damage, and in an archive."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import duckdb
import pytest

import scalable_delphi as delphi
from delphi_core.store.journal import Journal
from delphi_core.store.warehouse import WarehouseBusy, connect
from tests.engine.test_durability import held_open
from tests.loopback import answer
from tests.project import eventually
from tests.release.archive import JOURNAL, WAREHOUSE, unpack

pytestmark = pytest.mark.loads_at_once

ESTIMATE = "SELECT estimate FROM latest_estimates"


@pytest.fixture
def stored(project):
    project.study(panel={"size": 1, "rounds": 1})
    project.run()
    return project


def ask_again(project, server, estimate):
    server.respond = lambda _: answer(estimate)
    project.run(fresh=True)


@pytest.mark.parametrize("is_held", [False, True])
def test_copies_that_parted_are_refused_and_the_advice_keeps_both(stored, server, is_held):
    shutil.copy(JOURNAL, "backup")
    ask_again(stored, server, 0.02)
    shutil.move(WAREHOUSE, "theirs")
    shutil.copy("backup", JOURNAL)
    ask_again(stored, server, 0.4)
    shutil.copy("theirs", WAREHOUSE)
    refusal = r"holds 1 reply that the journal lacks, and the journal 1 .* warehouse-2\.duckdb"
    with held_open(read_only=False) if is_held else nullcontext():
        for attempt in (stored.run, stored.stale, lambda: stored.rows(ESTIMATE)):
            with pytest.raises(delphi.BadInput, match=refusal):
                attempt()
    shutil.move(WAREHOUSE, "warehouse-2.duckdb")
    assert stored.rows(ESTIMATE) == [(0.4,)]
    assert stored.rows(ESTIMATE, warehouse="warehouse-2.duckdb") == [(0.02,)]
    assert len(server.calls) == 3


def test_an_older_journal_is_refused_while_the_warehouse_is_held(stored, server):
    shutil.copy(JOURNAL, "backup")
    ask_again(stored, server, 0.02)
    shutil.copy("backup", JOURNAL)
    with held_open(read_only=False), pytest.raises(delphi.BadInput, match="an older copy"):
        stored.run(fresh=True)
    Path(JOURNAL).unlink()
    assert (stored.run()["a"].estimate, len(server.calls)) == (0.02, 2)


def test_the_first_releases_copies_that_parted_are_refused(folder):
    unpack(folder.root)
    with closing(sqlite3.connect(JOURNAL)) as journal, journal:
        journal.execute("UPDATE runs SET run_id = 'of the other copy' WHERE seq = 2")
    with pytest.raises(delphi.BadInput, match="not a pair"):
        folder.rows(ESTIMATE)


@pytest.mark.parametrize("size", [0, 4096, 8192])
def test_a_warehouse_whose_creation_was_cut_short_is_rebuilt(stored, size):
    before = stored.rows(ESTIMATE)
    os.truncate(WAREHOUSE, size)
    assert stored.run()["a"].status == "reused"
    assert stored.rows(ESTIMATE) == before


def storage_version():
    with duckdb.connect(WAREHOUSE, read_only=True) as db:
        query = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL"
        return db.sql(query).fetchall()[0][0]


def test_a_new_warehouse_is_stored_for_older_clients(stored):
    assert storage_version() == "v1.4.0+"


def test_the_first_releases_warehouse_is_rewritten_for_them_whole(folder):
    unpack(folder.root)
    with duckdb.connect(WAREHOUSE) as db:
        db.execute("CREATE TABLE mine AS SELECT 7; CREATE MACRO twice(x) AS 2 * x")
    assert storage_version() != "v1.4.0+"
    assert folder.rows("SELECT twice(#1) FROM mine") == [(14,)]
    assert storage_version() == "v1.4.0+"
    assert folder.rows("FROM duckdb_columns() WHERE table_name = 'calls' AND comment IS NULL") == []
    assert delphi.verify("hospital").ok


AUDIT = """
import os, pytest, scalable_delphi as delphi
assert not os.access(".", os.W_OK)
assert not any(q.stale for q in delphi.status("hospital.yaml").quantities)
assert delphi.sql("SELECT min(method) FROM results").item() == 1
assert delphi.sql("SELECT comment FROM duckdb_views() WHERE view_name = 'calls'").item()
assert delphi.verify("hospital.yaml").ok
assert delphi.report("hospital.yaml", "../report.html").quantities
with pytest.raises(delphi.BadInput, match="read-only"):
    delphi.run("hospital.yaml")
"""


@pytest.mark.parametrize("without", [(), (JOURNAL,), (WAREHOUSE,)])
def test_a_read_only_archive_of_the_first_format_can_be_audited(tmp_path, without):
    archive = tmp_path / "archive"
    archive.mkdir()
    unpack(archive, without)
    for path in (*archive.iterdir(), archive):
        path.chmod(0o555)
    # The superuser ignores permissions unless it gives up that right.
    bound = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]
    subprocess.run([*bound, sys.executable, "-c", AUDIT], cwd=archive, check=True)
    archive.chmod(0o755)


def test_any_zeroed_page_of_the_journal_is_named_before_a_call(stored, server):
    whole = Path(JOURNAL).read_bytes()
    for start in range(0, len(whole), 3 * 4096):
        Path(JOURNAL).write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        for attempt in (lambda: stored.run(fresh=True), lambda: delphi.verify("study.yaml")):
            with pytest.raises(delphi.DelphiError, match=r"\A.*the journal is damaged.*\Z"):
                attempt()
    Path(JOURNAL).unlink()
    assert (stored.run()["a"].status, len(server.calls)) == ("reused", 1)


def test_half_a_warehouse_is_named(stored):
    os.truncate(WAREHOUSE, Path(WAREHOUSE).stat().st_size // 2)
    for attempt in (stored.run, lambda: stored.rows(ESTIMATE), lambda: delphi.verify("trial")):
        with pytest.raises(delphi.BadInput, match=r"\A.*cannot use it as a warehouse.*aside.*\Z"):
            attempt()


def test_an_open_journal_soon_has_its_rows_in_its_main_file(tmp_path):
    with Journal(tmp_path / "journal") as journal:
        journal.store_texts(["A paid answer."])
        eventually(lambda: b"A paid answer." in (tmp_path / "journal").read_bytes(), 10)


def test_a_file_that_windows_holds_open_is_busy_and_not_damaged(tmp_path, monkeypatch):
    def held(path, **_):
        raise duckdb.IOException(f'Cannot open file "{path}": File is already open in\nexcel.exe')

    monkeypatch.setattr(duckdb, "connect", held)
    with pytest.raises(WarehouseBusy), connect(tmp_path / "warehouse.duckdb", patience=0):
        pass
