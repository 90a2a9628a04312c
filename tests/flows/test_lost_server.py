"""A Prefect server that dies takes nothing from a run but its record in the UI."""

import asyncio
import json
import os
import signal
import threading

import psutil
import pytest

from tests.project import eventually, question


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A Prefect profile of its own, as these tests kill its server."""
    return tmp_path_factory.mktemp("prefect")


def lose_the_server(project, server, home, *arguments):
    """Start a command, and kill its server while calls are under way, which then get a reply."""
    is_killed = threading.Event()

    async def once_killed(_):
        while not is_killed.is_set():
            await asyncio.sleep(0.05)

    server.respond = once_killed
    environment = {k: v for k, v in os.environ.items() if k != "PREFECT_API_URL"}
    process = project.start(*arguments, env=environment | {"PREFECT_HOME": str(home)})
    eventually(lambda: server.active)
    [prefect_server] = psutil.Process(process.pid).children()
    prefect_server.kill()
    return process, is_killed.set


@pytest.mark.parametrize("command", ["run", "stress"])
def test_the_results_come_with_one_line(project, server, home, command):
    evidence = [{"id": "note", "text": "A note."}]
    project.study([question("a", evidence=evidence)], {"size": 2})
    process, reply = lose_the_server(project, server, home, command, "study.yaml", "--json")
    with process:
        reply()
        printed, said = process.communicate()
    assert (process.returncode, json.loads(printed)["calls"]) == (0, len(server.calls)), said
    lines = [line for line in said.splitlines() if not line.startswith(("warning", "Starting"))]
    assert [line for line in lines if "calls, cost" not in line] == [
        "Lost the Prefect server, so its UI lacks this run's end. The results are stored."
    ]
    assert project.rows("SELECT count(*) FROM calls") == [(len(server.calls),)]


def test_sigterm_still_stops_the_run_and_keeps_the_answers_under_way(project, server, home):
    project.study()
    process, reply = lose_the_server(project, server, home, "run", "study.yaml")
    with process:
        process.send_signal(signal.SIGTERM)
        next(line for line in process.stderr if "Stopping" in line)
        reply()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode > 0
    assert project.rows("SELECT count(*) FROM calls") == [(len(server.calls),)] == [(5,)]
