"""`delphi serve` and the work pool, with real servers, runners and workers."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from itertools import takewhile
from pathlib import Path

import psutil

from tests.project import eventually, is_at_work, prefect_post, question

ONE = {"size": 1, "rounds": 1}
DEPLOYMENTS = Path(__file__).parents[2] / "deployments" / "prefect.yaml"


def final_states(api, deployment):
    runs = prefect_post(
        api,
        "/flow_runs/filter",
        deployments={"name": {"any_": [deployment]}},
        flow_runs={"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}},
    )
    return [run["state_name"] for run in runs]


def test_serve_checks_on_its_schedule_and_ctrl_c_keeps_the_answer_under_way(
    project, server, prefect_api
):
    stopping = threading.Event()

    async def until_serve_is_stopping(_):
        await asyncio.to_thread(stopping.wait, 120)

    project.write("tasks.py", "raise SystemExit('the user has a module of this name')")
    project.write("a.md", "First.")
    project.study([question("a", evidence=["a.md"]), question("b")], ONE, name="served")
    project.run()
    server.respond = until_serve_is_stopping
    with project.start("serve", "study.yaml", "--every", "8s", start_new_session=True) as serving:
        try:
            assert serving.stdout.readline() == f"Prefect UI: {prefect_api.removesuffix('/api')}\n"
            project.write("a.md", "")
            eventually(lambda: "Failed" in final_states(prefect_api, "served"))
            project.write("a.md", "Second.")
            eventually(lambda: server.active, 180)
        finally:
            os.killpg(serving.pid, signal.SIGINT)  # to every process, as a terminal does
            said = "".join(takewhile(lambda line: "Stopping" not in line, serving.stderr))
            stopping.set()
            said += serving.stderr.read()
    assert (serving.returncode, len(server.calls)) == (0, 3)
    assert "is empty" in said
    assert "Traceback" not in said
    assert project.rows("SELECT quantity, reason FROM latest_estimates ORDER BY 1") == [
        ("a", "evidence changed: a"),
        ("b", "new quantity"),
    ]
    [deployment] = prefect_post(
        prefect_api, "/deployments/filter", deployments={"name": {"any_": ["served"]}}
    )
    assert deployment["paused"]


def test_a_process_worker_runs_the_deployed_refresh_and_an_evaluation(
    project, prefect_api, tmp_path_factory
):
    environment = os.environ | {
        "DELPHI_STUDY": str(project.study(panel=ONE)),
        "DELPHI_WAREHOUSE": str(project.root / "warehouse.duckdb"),
        "DELPHI_MODEL": "chat:stand-in",
    }
    elsewhere = tmp_path_factory.mktemp("worker")

    def prefect(*arguments):
        command = [sys.executable, "-m", "prefect", "--no-prompt", *arguments]
        done = subprocess.run(
            command, env=environment, cwd=elsewhere, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr

    prefect_post(prefect_api, "/work_pools/", name="delphi", type="process")
    prefect("deploy", "--all", "--prefect-file", str(DEPLOYMENTS))
    deployed = {
        d["name"]: d["id"]
        for d in prefect_post(
            prefect_api, "/deployments/filter", work_pools={"name": {"any_": ["delphi"]}}
        )
    }
    assert sorted(deployed) == ["alignment", "calibration", "personas", "refresh", "sensitivity"]
    prefect_post(prefect_api, f"/deployments/{deployed['refresh']}/create_flow_run")
    prefect_post(
        prefect_api,
        f"/deployments/{deployed['alignment']}/create_flow_run",
        parameters={"experts": 1},
    )
    prefect_post(
        prefect_api,
        f"/deployments/{deployed['personas']}/create_flow_run",
        parameters={"warehouse": "relative.duckdb"},
    )
    prefect("worker", "start", "--pool", "delphi", "--run-once", "--install-policy", "never")

    for name in ("refresh", "alignment"):
        assert final_states(prefect_api, name) == ["Completed"]
    [refused] = prefect_post(
        prefect_api, "/flow_runs/filter", deployments={"name": {"any_": ["personas"]}}
    )
    assert "warehouse: a deployment needs an absolute path" in refused["state"]["message"]
    assert project.rows("SELECT quantity FROM estimates") == [("a",)]
    assert project.rows("SELECT DISTINCT evaluation FROM evaluation_scores") == [("alignment",)]


def test_a_check_stops_calling_when_serve_is_killed(project, server, prefect_api):
    is_stopping = threading.Event()

    async def until_the_check_is_stopping(_):
        await asyncio.to_thread(is_stopping.wait, 120)

    project.study(panel={"size": 2}, name="orphan")
    os.utime("study.yaml", (0, 0))
    server.respond = until_the_check_is_stopping
    with project.start("serve", "study.yaml", "--every", "1h") as serving:
        eventually(lambda: server.active == 2, 180)
        checks = psutil.Process(serving.pid).children()
        serving.kill()
        logs = {
            "flow_runs": {
                "tags": {"all_": ["study:orphan"]},
                "parent_task_run_id": {"is_null_": True},
            }
        }
        logs["flow_runs"]["state"] = {"type": {"not_any_": ["SCHEDULED"]}}
        [run] = prefect_post(prefect_api, "/flow_runs/filter", **logs)
        wanted = {"logs": {"flow_run_id": {"any_": [run["id"]]}}}
        eventually(lambda: "is gone" in str(prefect_post(prefect_api, "/logs/filter", **wanted)))
        is_stopping.set()
        eventually(lambda: not any(is_at_work(check.pid) for check in checks))
    assert project.rows("SELECT count(*) FROM calls") == [(len(server.calls),)] == [(2,)]
    # Like alerts, the ends of tasks reach the server as events, which must not die with the check.
    ended = {
        "flow_runs": {"tags": {"all_": ["study:orphan"]}},
        "task_runs": {"name": {"like_": "expert"}, "state": {"type": {"any_": ["COMPLETED"]}}},
    }
    eventually(lambda: prefect_post(prefect_api, "/task_runs/count", **ended) == 2)
