"""Runs on a real cluster of two workers."""

import asyncio
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import distributed
import pytest

import scalable_delphi as delphi
from delphi_flows.dask import dispatch
from tests.project import MODEL, question

pytestmark = pytest.mark.usefixtures("prefect_api")

NUMBERS = "SELECT fingerprint, estimate, ci_low, ci_high, p05, p50, p95 FROM estimates ORDER BY 1"
EIGHT = [question(f"q{number}") for number in range(7)] + [question("up", relative_to="q0")]
PRICED = {MODEL: {"input_price": 1, "output_price": 10}}
CLUSTER = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "silence_logs": logging.CRITICAL,
}


def test_shards_equal_one_process_keep_to_limits_and_survive_a_killed_worker(project, server):
    project.study(EIGHT, {"size": 2, "max_tokens": 100}, models=PRICED)
    shutil.copy("study.yaml", "single.yaml")
    delphi.run("single.yaml", warehouse="single.duckdb")
    expected = project.rows(NUMBERS, warehouse="single.duckdb")
    with distributed.LocalCluster(n_workers=2, **CLUSTER) as cluster:
        server.calls.clear()
        server.most_active, server.respond = 0, lambda _: asyncio.sleep(0.05)
        budget = 3 * delphi.run("study.yaml", dry_run=True).worst_call
        found = project.run(dask=cluster.scheduler_address, concurrency=2, budget=budget)
        done = sum(quantity.status == "elicited" for quantity in found.values())
        assert 0 < done < 8
        assert project.result.cost_usd <= budget
        assert len({call.question for call in server.calls}) <= done + 1

        project.run(dask=cluster.scheduler_address, concurrency=4)
        assert project.rows(NUMBERS) == expected
        assert (len(server.calls), server.most_active <= 4) == (40, True)

        victim = cluster.workers[0].pid
        server.calls.clear()

        def kills_a_worker_midway(_):
            if len(server.calls) == 20:
                os.kill(victim, signal.SIGKILL)
            return asyncio.sleep(0.05)

        server.respond = kills_a_worker_midway
        project.run(dask=cluster.scheduler_address, concurrency=2, warehouse="killed.duckdb")
    assert project.rows(NUMBERS, warehouse="killed.duckdb") == expected
    assert project.rows("SELECT count(*) FROM calls", warehouse="killed.duckdb") == [(40,)]
    lost = "SELECT quantity FROM lost_calls JOIN elicitations USING (elicitation_id)"
    unreturned = {quantity for (quantity,) in project.rows(lost, warehouse="killed.duckdb")}
    asked = Counter(call.question.split()[1] for call in server.calls)
    assert unreturned
    assert {quantity for quantity, calls in asked.items() if calls > 5} <= unreturned


def test_a_cluster_that_loses_every_worker_stops_the_run(project, server, monkeypatch):
    monkeypatch.setattr(dispatch, "WORKER_WAIT_SECONDS", 1)
    project.study(panel={"size": 1})
    with distributed.LocalCluster(n_workers=0, **CLUSTER) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        with subprocess.Popen([*command, "--no-nanny", "--no-dashboard"]) as worker:
            server.respond = lambda _: worker.kill() or asyncio.sleep(60)
            cluster.wait_for_workers(1)
            with pytest.raises(delphi.RunStopped, match="has had no worker for 1 s"):
                project.run(dask=cluster.scheduler_address)
    assert project.rows("SELECT problem FROM lost_calls") == [("its Dask worker was lost",)]


def test_the_command_starts_a_local_cluster_quietly(project):
    project.write("note.md", "ACME was breached.")
    project.study([EIGHT[0], question("ACME")], {"size": 1}, library="note.md")
    done = project.command("run", "study.yaml", "--dask", "local:1")
    assert "7 calls" in done.stdout
    assert project.rows("SELECT quantity, text FROM evidence_used") == [
        ("ACME", "ACME was breached.")
    ]
    assert "distributed" not in done.stderr


def test_sharding_refuses_a_sequential_study_and_a_bad_address(project):
    project.study(panel={"memory": "sequential"})
    with pytest.raises(delphi.BadInput, match="sequential"):
        project.run(dask="local:2")
    with pytest.raises(delphi.BadInput, match="local:N"):
        project.run(dask="local:0")
