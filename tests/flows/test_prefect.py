"""What Prefect is told, and the places from which a run can be started."""

import asyncio
import io
import json
import logging
import math
import os
import sqlite3
import time
from contextlib import closing

import pytest
from prefect import flow
from prefect.events import emit_event
from prefect.settings import PREFECT_API_URL, PREFECT_RESULTS_PERSIST_BY_DEFAULT, temporary_settings

import scalable_delphi as delphi
from delphi_flows.elicit import elicit
from delphi_flows.runtime import queues
from delphi_flows.runtime.connection import connected
from tests.project import MODEL, eventually, prefect_post, question

pytestmark = pytest.mark.usefixtures("prefect_api")


def task_runs(api, study):
    found = prefect_post(api, "/task_runs/filter", flow_runs={"tags": {"all_": [f"study:{study}"]}})
    return sorted(run["name"] for run in found if run["state_type"] == "COMPLETED")


def test_each_call_is_a_named_task_and_the_result_an_artifact(project, prefect_api):
    project.study([question("a|**b**")], {"size": 2}, name="named")
    estimate = project.run()["a|**b**"].estimate
    steps = [
        "aggregate",
        "round 1 · expert A",
        "round 1 · expert B",
        "round 1 · mediator",
        "round 2 · expert A",
        "round 2 · expert B",
    ]
    eventually(lambda: task_runs(prefect_api, "named") == [f"a|**b** · {step}" for step in steps])
    [artifact] = prefect_post(
        prefect_api, "/artifacts/filter", artifacts={"key": {"any_": ["named-estimates"]}}
    )
    [row] = json.loads(artifact["data"])
    assert (row["quantity"], row["estimate"]) == (r"a|\*\*b\*\*", f"{estimate:.3g}")
    [run] = prefect_post(prefect_api, "/flow_runs/filter", flow_runs={"name": {"like_": "named"}})
    assert (run["name"], run["tags"]) == ("named · 1 changed", ["changed", "study:named"])
    [progress] = prefect_post(
        prefect_api, "/artifacts/filter", artifacts={"key": {"any_": ["named-progress"]}}
    )
    assert (progress["data"], progress["description"]) == (
        100,
        "1 of 1 quantity done; cost unknown so far.",
    )
    logs = prefect_post(prefect_api, "/logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
    said = dict(log["message"].split(": ") for log in logs if log["task_run_id"])
    [numbers] = project.rows(
        "SELECT low, estimate, high FROM judgements WHERE round = 2 AND expert = 'B'"
    )
    assert said["a|**b** · round 2 · expert B"] == "low {:g}, estimate {:g}, high {:g}".format(
        *numbers
    )
    assert said["a|**b** · aggregate"].startswith(f"estimate {estimate:.3g}, uncertainty")
    assert "secret" not in json.dumps(run)
    assert set(run["parameters"]) == {"study", "models", "warehouse"}
    assert project.rows("SELECT flow_run_id FROM runs") == [(run["id"],)]


def test_two_studies_at_once_with_no_server_configured_are_recorded_whole(folder, server):
    home = folder.root / "prefect"
    environment = {k: v for k, v in os.environ.items() if k != "PREFECT_API_URL"} | {
        "PREFECT_HOME": str(home)
    }
    for name in ("one", "two"):
        folder.study([question(f"q{n}") for n in range(19)], file=f"{name}.yaml", name=name)
    processes = [folder.start("run", f"{name}.yaml", env=environment) for name in ("one", "two")]
    errors = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], errors
    assert "locked" not in errors
    assert folder.rows("SELECT count(*) FROM calls") == [(len(server.calls),)] == [(2 * 19 * 11,)]

    eventually(lambda: not (home / "scalable-delphi" / "address").exists())
    with closing(sqlite3.connect(home / "prefect.db")) as recorded:
        states = recorded.execute("SELECT state_type, count(*) FROM task_run GROUP BY 1").fetchall()
    assert states == [("COMPLETED", 2 * 19 * 12)]


def test_held_events_are_sent_at_the_end_and_in_silence(prefect_api, monkeypatch):
    monkeypatch.setattr(queues, "_LONGEST_HOLD_SECONDS", math.inf)
    console = logging.StreamHandler(io.StringIO())
    monkeypatch.setattr(logging.getLogger(), "handlers", [console])
    with connected(print):
        queues.hold_events(lambda: math.inf)
        for _ in range(20):
            emit_event("held", {"prefect.resource.id": "held"})
            time.sleep(0.01)
    assert console.stream.getvalue() == ""
    held = {"event": {"name": ["held"]}}
    eventually(lambda: prefect_post(prefect_api, "/events/filter", filter=held)["total"] == 20)


def test_a_configured_server_that_is_down_is_named_before_any_call(project, server):
    project.study()
    with (
        server.unreachable() as address,
        temporary_settings({PREFECT_API_URL: f"{address}/api"}),
        pytest.raises(delphi.DelphiError, match=r"Prefect server at .* does not answer"),
    ):
        project.run()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_run_works_inside_a_running_event_loop(project):
    async def cell():
        return project.run()["a"].status

    project.study(panel={"size": 1})
    assert asyncio.run(cell()) == "elicited"


def test_a_run_works_inside_a_users_flow_and_prefect_caches_nothing(project, server):
    @flow
    def users_own():
        return [project.run(fresh=True)["a"].status for _ in range(2)]

    @flow
    async def users_async():
        return project.run(fresh=True)["a"].status

    project.study(panel={"size": 1, "rounds": 1})
    with temporary_settings({PREFECT_RESULTS_PERSIST_BY_DEFAULT: True}):
        assert users_own() == ["elicited", "elicited"]
        assert asyncio.run(users_async()) == "elicited"
    assert len(server.calls) == 3


def test_the_elicit_flow_runs_from_its_own_parameters(project, server):
    one = {"size": 1, "rounds": 1}
    elicit(str(project.study(panel=one)), [], "warehouse.duckdb")
    project.study([question("a"), question("b")], one)
    state = elicit("trial", [MODEL], "warehouse.duckdb", return_state=True)
    assert state.message == "2 of 2 quantities done, with 1 call; cost unknown."
    with pytest.raises(delphi.BadInput, match="give one model"):
        elicit("trial", ["chat:x", "chat:y"], "warehouse.duckdb")
    assert (len(server.calls), project.stale()) == (2, {})
