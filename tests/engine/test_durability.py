"""No answer is lost, and none is paid for twice."""

import asyncio
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pytest

import scalable_delphi as delphi
from tests.project import eventually, question

pytestmark = pytest.mark.loads_at_once

NUMBERS = "SELECT fingerprint, estimate, ci_low, ci_high, p05, p50, p95 FROM estimates ORDER BY 1"


def journalled():
    with closing(sqlite3.connect("warehouse.journal.sqlite")) as journal:
        return journal.execute("SELECT count(*) FROM replies").fetchone()[0]


@contextmanager
def held_open(read_only):
    script = f"import duckdb; db = duckdb.connect('warehouse.duckdb', {read_only}); input('\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        yield
        holder.communicate(b"\n")


def test_after_kill_9_at_several_points_the_result_is_that_of_an_uninterrupted_run(project, server):
    project.study([question("a"), question("b", relative_to="a")])
    project.run(warehouse="uninterrupted.duckdb")
    expected_requests = sorted(call.key for call in server.calls)
    answered = []

    # Within a round, at its end, and in the last round of the quantity that follows.
    for limit in (3, 5, 19):

        async def answers_up_to_the_limit(call, limit=limit):
            if len(answered) >= limit:
                await asyncio.sleep(600)
            answered.append(call.key)

        server.respond = answers_up_to_the_limit
        with project.start("run", "study.yaml", "--warehouse", "warehouse.duckdb") as process:
            eventually(lambda limit=limit: len(answered) == limit and journalled() == limit)
            process.kill()

    server.respond = lambda call: answered.append(call.key)
    project.run()
    assert sorted(answered) == expected_requests
    assert project.rows(NUMBERS) == project.rows(NUMBERS, warehouse="uninterrupted.duckdb")


def test_ctrl_c_keeps_the_answers_under_way_and_starts_no_more(project, server):
    stopping = []

    async def slow(_):
        while not stopping:
            await asyncio.sleep(0.05)

    server.respond = slow
    project.study()
    with project.start("run", "study.yaml") as process:
        eventually(lambda: server.active == 5)
        process.send_signal(signal.SIGINT)
        stopping.append(next(line for line in process.stderr if "Stopping" in line))
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, len(server.calls), journalled()) == (130, 5, 5)
    assert (project.run()["a"].status, project.result.calls) == ("elicited", 6)


def test_two_processes_on_one_study_pay_once(project, server):
    second_is_waiting = []

    async def held(_):
        while not second_is_waiting:
            await asyncio.sleep(0.05)

    server.respond = held
    project.study()
    with project.start("run", "study.yaml", "--json") as first:
        eventually(lambda: server.calls)
        with project.start("run", "study.yaml", "--json") as second:
            second_is_waiting.append(second.stderr.readline())
            reports = [
                json.loads(process.communicate()[0])["quantities"][0] for process in (first, second)
            ]
    assert "waiting to reuse" in second_is_waiting[0]
    assert [report["status"] for report in reports] == ["elicited", "reused"]
    assert reports[0]["estimate"] == reports[1]["estimate"]
    assert len(server.calls) == 11


@pytest.mark.parametrize("read_only", [True, False])
def test_a_run_while_another_process_holds_the_warehouse_loses_nothing(project, read_only):
    project.study(panel={"size": 1})
    project.run()
    project.study([question("a"), question("b")], {"size": 1})
    with held_open(read_only):
        assert project.run()["b"].status == "elicited"
        assert "warehouse.duckdb is busy" in project.result.warnings[0]
        if read_only:
            with pytest.warns(UserWarning, match="behind the journal"):
                assert project.rows("SELECT count(*) FROM estimates") == [(1,)]
        else:
            with pytest.raises(delphi.DelphiError, match=r"warehouse\.duckdb is busy"):
                project.rows("SELECT 1")
    assert project.rows("SELECT (SELECT count(*) FROM calls), count(*) FROM estimates") == [(6, 2)]


def test_a_notebooks_own_connection_does_not_get_in_the_way(project):
    project.study(panel={"size": 1})
    project.run()
    with duckdb.connect("warehouse.duckdb"):
        project.run(fresh=True)
        assert project.rows("SELECT count(*) FROM estimates") == [(2,)]
        with pytest.raises(delphi.BadInput, match="read-only"):
            project.rows("DELETE FROM results")


@pytest.mark.parametrize("lost", ["warehouse.duckdb", "warehouse.journal.sqlite"])
def test_either_file_is_rebuilt_from_the_other(project, server, lost):
    project.study()
    project.run()
    views = ["estimates", "judgements", "calls"]
    before = [project.rows(f"FROM {view} ORDER BY ALL") for view in views]
    Path(lost).unlink()
    assert project.run()["a"].status == "reused"
    assert [project.rows(f"FROM {view} ORDER BY ALL") for view in views] == before
    project.run(fresh=True)
    assert project.rows("SELECT count(*) FROM calls") == [(22,)]


def test_a_journal_older_than_its_warehouse_is_refused(project, server):
    project.study(panel={"size": 1})
    project.run()
    shutil.copy("warehouse.journal.sqlite", "backup")
    project.run(fresh=True)
    shutil.copy("backup", "warehouse.journal.sqlite")
    with pytest.raises(delphi.BadInput, match="not a pair"):
        project.run(fresh=True)
    assert len(server.calls) == 6


@pytest.mark.parametrize(
    ("file", "connect", "upgrade"),
    [
        ("warehouse.duckdb", duckdb.connect, "INSERT INTO schema_version VALUES (99)"),
        ("warehouse.journal.sqlite", sqlite3.connect, "PRAGMA user_version = 99"),
    ],
)
def test_a_file_from_a_newer_version_is_refused_untouched(project, server, file, connect, upgrade):
    project.study(panel={"size": 1})
    project.run()
    with closing(connect(file)) as database:
        database.execute(upgrade)
    content = Path(file).read_bytes()
    for attempt in (
        lambda: project.run(fresh=True),
        lambda: project.rows("SELECT 1"),
        project.stale,
    ):
        with pytest.raises(delphi.BadInput, match="a newer version"):
            attempt()
    assert (Path(file).read_bytes(), len(server.calls)) == (content, 3)


def test_a_request_is_stored_whole_and_without_a_key(project, server):
    project.study(panel={"model": ["openai:x", "anthropic:y", "chat:z"]}, context="A firm.")
    project.run()
    texts = dict(project.rows("SELECT sha256, text FROM texts"))
    requests = [json.loads(request) for (request,) in project.rows("SELECT request FROM replies")]
    stored = [
        (texts[r["system"]], "\n\n".join(texts[part] for part in r["user"])) for r in requests
    ]
    assert sorted(stored) == sorted((call.system, call.user) for call in server.calls)
    assert not any(
        b"secret" in file.read_bytes()
        for file in project.root.glob("warehouse.*e*")
        if file.is_file()
    )
