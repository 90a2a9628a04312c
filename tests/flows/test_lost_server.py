"""A Prefect server that dies takes nothing from a run but its record in the UI."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from delphi_flows.runtime import connection
from tests.project import eventually, question

# Other tests share the server, so it is reached through a process that can be killed in its place.
RELAY = """
import asyncio, contextlib, sys

async def copy(source, sink):
    with contextlib.closing(sink), contextlib.suppress(OSError):
        while data := await source.read(65536):
            sink.write(data)

async def relay(from_client, to_client):
    from_server, to_server = await asyncio.open_connection("127.0.0.1", sys.argv[1])
    await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))

async def main():
    listener = await asyncio.start_server(relay, "127.0.0.1", 0)
    print(listener.sockets[0].getsockname()[1], flush=True)
    await listener.serve_forever()

asyncio.run(main())
"""


@pytest.fixture
def losing_the_server(project, server, prefect_api):
    """Starts a command, and kills its server while calls are under way. They wait for `reply()`."""
    may_reply = threading.Event()

    async def held(_):
        while not may_reply.is_set():
            await asyncio.sleep(0.05)

    @contextmanager
    def start(*arguments):
        command = [sys.executable, "-c", RELAY, str(urlsplit(prefect_api).port)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
            api = {"PREFECT_API_URL": f"http://127.0.0.1:{int(relay.stdout.readline())}/api"}
            with project.start(*arguments, env=os.environ | api) as process:
                try:
                    eventually(lambda: server.active)
                    relay.kill()
                    yield process, may_reply.set
                finally:
                    relay.kill()
                    process.kill()

    server.respond = held
    return start


@pytest.mark.parametrize("command", ["run", "stress"])
def test_the_results_come_with_one_line(project, server, losing_the_server, command):
    evidence = [{"id": "note", "text": "A note."}]
    project.study([question("a", evidence=evidence)], {"size": 1})
    with losing_the_server(command, "study.yaml", "--json") as (process, reply):
        reply()
        printed, said = process.communicate()
    assert (process.returncode, json.loads(printed)["calls"]) == (0, len(server.calls)), said
    lines = [line for line in said.splitlines() if "calls, cost" not in line]
    assert [line for line in lines if not line.startswith("warning")] == [
        "Lost the Prefect server, so its UI lacks this run's end. The results are stored."
    ]
    assert project.rows("SELECT count(*) FROM calls") == [(len(server.calls),)]


def test_sigterm_still_stops_the_run_and_keeps_the_answers_under_way(
    project, server, losing_the_server
):
    project.study(panel={"size": 1})
    with losing_the_server("run", "study.yaml") as (process, reply):
        process.send_signal(signal.SIGTERM)
        next(line for line in process.stderr if "Stopping" in line)
        reply()
        assert "Traceback" not in process.stderr.read()
        process.wait()
    assert process.returncode > 0
    assert project.rows("SELECT count(*) FROM calls") == [(len(server.calls),)] == [(1,)]


def test_no_ping_outlives_the_connection(prefect_api, monkeypatch):
    """One that did would abort the process as it exits."""
    monkeypatch.setattr(connection, "_PING_SECONDS", 0)
    pinging, threads = threading.Event(), set()

    def slow_ping(_):
        threads.add(threading.current_thread())
        pinging.set()
        time.sleep(0.3)
        return True

    monkeypatch.setattr(connection._Watch, "_answers", slow_ping)
    with connection.connected(print):
        assert pinging.wait(60)
    assert [thread.is_alive() for thread in threads] == [False]


NEVER_ENDING = """
import asyncio, pathlib, sys, types
from delphi_flows.runtime import server_process

async def app(scope, receive, send):
    await receive()
    await send({"type": "lifespan.startup.complete"})
    await asyncio.Event().wait()

sys.modules["prefect.server.api.server"] = types.SimpleNamespace(create_app=lambda: app)
server_process._EXIT_SECONDS = 0.1
server_process._serve(pathlib.Path(), "127.0.0.1", 0)
"""


def test_a_local_server_that_cannot_shut_down_still_ends(tmp_path):
    """The next run waits for its lock."""
    subprocess.run([sys.executable, "-c", NEVER_ENDING], cwd=tmp_path, timeout=60, check=True)
