"""`delphi serve` and the work pool, with real servers, runners and workers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.project import eventually, prefect_post, question

ONE = {"size": 1, "rounds": 1}
DEPLOYMENTS = Path(__file__).parents[2] / "deployments" / "prefect.yaml"


def finished_runs(api, deployment):
    return prefect_post(
        api,
        "/flow_runs/filter",
        deployments={"name": {"any_": [deployment]}},
        flow_runs={"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}},
    )


def test_serve_checks_now_and_on_its_schedule_and_stops_on_ctrl_c(project, server, prefect_api):
    project.write("tasks.py", "raise SystemExit('the user has a module of this name')")
    project.write("a.md", "First.")
    project.study([question("a", evidence=["a.md"]), question("b")], ONE, name="served")
    project.run()
    with project.start(
        "serve", "study.yaml", "--every", "12s", stderr=subprocess.DEVNULL
    ) as serving:
        try:
            assert serving.stdout.readline() == f"Prefect UI: {prefect_api.removesuffix('/api')}\n"
            assert (
                eventually(lambda: finished_runs(prefect_api, "served"))[0]["state_name"]
                == "Unchanged"
            )
            project.write("a.md", "Second.")
            eventually(
                lambda: (
                    "Completed"
                    in [run["state_name"] for run in finished_runs(prefect_api, "served")]
                ),
                180,
            )
        finally:
            serving.send_signal(signal.SIGINT)
    assert (serving.returncode, len(server.calls)) == (0, 3)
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
    prefect("worker", "start", "--pool", "delphi", "--run-once", "--install-policy", "never")

    for name in ("refresh", "alignment"):
        assert [run["state_name"] for run in finished_runs(prefect_api, name)] == ["Completed"]
    assert project.rows("SELECT quantity FROM estimates") == [("a",)]
    assert project.rows("SELECT DISTINCT evaluation FROM evaluation_scores") == [("alignment",)]
