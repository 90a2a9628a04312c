"""One scheduled check at a time, called directly."""

import asyncio
import json
import os
import signal
from datetime import UTC, datetime
from pathlib import Path

import pytest
from prefect import get_client
from prefect.exceptions import TerminationSignal

import scalable_delphi as delphi
from delphi_core.engine.outcomes import QuantityResult
from delphi_core.store.access import study_lock
from delphi_core.study.loader import load_study
from delphi_flows.refresh import MOVED_EVENT, _alert, refresh
from delphi_flows.runtime.labels import delete_old_idle_checks
from tests.loopback import Failure, answer
from tests.project import MODEL, eventually, prefect_post, question

ONE = {"size": 1, "rounds": 1, "max_tokens": 100}


def check(project):
    for file in project.root.rglob("*.*"):
        os.utime(file, (0, 0))  # files that were only just saved are read twice, with a pause
    return refresh(
        str(project.root / "study.yaml"), str(project.root / "warehouse.duckdb"), return_state=True
    )


def changes(api, study):
    key = {"any_": [f"{study}-changes"]}
    [artifact] = prefect_post(api, "/artifacts/filter", artifacts={"key": key})
    return json.loads(artifact["data"])


def moves(api, study):
    wanted = {"event": {"name": [MOVED_EVENT]}, "resource": {"labels": {"delphi.study": study}}}
    events = prefect_post(api, "/events/filter", filter=wanted)["events"]
    return [tuple(event["payload"][key] for key in ("quantity", "old", "new")) for event in events]


def test_a_change_is_elicited_published_checked_and_alerted(project, server, prefect_api):
    server.respond = lambda call: answer(
        0.2 if "Worse." in call.user else 0.11 if "Alike." in call.user else 0.1
    )
    for name in "abc":
        project.write(f"{name}/first.md", "First.")
    project.study(
        [question(name, evidence=[name]) for name in "abc"], ONE, name="drifting", alert_ratio=1.25
    )
    project.run()
    assert (check(project).name, len(server.calls)) == ("Unchanged", 3)
    assert project.rows("SELECT (SELECT count(*) FROM runs), count(*) FROM analyses") == [(1, 0)]

    project.write("b/second.md", "Worse.")
    project.write("a/first.md", "Alike.")
    state = check(project)
    assert (state.name, state.message) == (
        "Completed",
        "2 estimates changed, with 2 calls; cost unknown.",
    )
    rows = [
        (row["quantity"], row["old"], row["new"], row["why"])
        for row in changes(prefect_api, "drifting")
    ]
    assert rows == [
        ("b", "0.1", "0.2", "evidence added: second"),
        ("a", "0.1", "0.11", "evidence changed: first"),
    ]
    assert project.rows("SELECT kind, verdict FROM analyses") == [("check", "pass")]
    assert eventually(lambda: moves(prefect_api, "drifting")) == [("b", 0.1, 0.2)]


def test_a_move_is_alerted_while_the_check_goes_on_and_a_new_unit_is_no_move(
    project, server, prefect_api
):
    def study(unit, **keys):
        quantities = [question("cost", unit=unit), question("quick"), question("slow")]
        project.study(quantities, ONE, name="timely", alert_ratio=1.25, **keys)

    async def slow_waits_for_the_alert(call):
        if "slow" in call.question:
            await asyncio.to_thread(eventually, lambda: moves(prefect_api, "timely"))
            return answer(0.1)
        return answer(0.4)

    study("thousand USD")
    server.respond = lambda _: answer(0.1)
    project.run()
    study("USD", context="Worse.")
    server.respond = slow_waits_for_the_alert
    assert check(project).name == "Completed"
    assert moves(prefect_api, "timely") == [("quick", 0.1, 0.4)]
    assert [(row["quantity"], row["old"]) for row in changes(prefect_api, "timely")] == [
        ("quick", "0.1"),
        ("slow", "0.1"),
        ("cost", "–"),
    ]


def test_a_half_saved_file_an_overlap_or_a_relative_path_ends_that_check_alone(project, server):
    project.write("study.yaml", "name: trial\nquantities:\n  - {id: a, question: 'Wi")
    state = check(project)
    assert state.is_failed()
    assert "not valid YAML" in state.message
    project.study(panel=ONE)
    with study_lock(Path("warehouse.duckdb"), "trial", wait=False, tell=print):
        assert check(project).name == "Skipped"
    assert "absolute" in refresh("study.yaml", "warehouse.duckdb", return_state=True).message
    assert not server.calls


def test_a_schedule_retries_an_outage_but_does_not_pay_again_for_bad_replies(project, server):
    project.study(panel=ONE)
    server.respond = lambda _: Failure(503, headers={"retry-after-ms": "1"})
    assert "no reply after 10 tries" in check(project).message
    server.respond = lambda _: "No."
    for _ in range(2):
        assert "below the quorum" in check(project).message
        assert len(server.calls) == 10 + 3


def test_a_new_failure_is_named_before_an_old_one_that_checks_leave_alone(project, server):
    project.study(panel=ONE)
    server.respond = lambda _: "No."
    assert "1 quantity failed. a: below the quorum" in check(project).message
    project.study([question("a"), question("b")], ONE)
    server.respond = lambda _: Failure(503, headers={"retry-after-ms": "1"})
    new, old = check(project).message.split("The next run tries again.")
    assert "1 quantity got no answer. b: " in new
    assert "1 quantity failed earlier. a: below the quorum" in old
    assert "leave it alone until its inputs change or someone runs `delphi run`" in old


def test_a_check_that_waits_for_people_says_for_whom(project):
    project.study(panel=ONE | {"humans": "p.csv", "wait_for_humans": True})
    project.write("p.csv", "quantity,expert,estimate\na,analyst-1,\n")
    project.run()
    state = check(project)
    assert (state.name, state.is_completed()) == ("Waiting", True)
    assert "1 quantity waiting for people. a: round 1 waits for analyst-1." in state.message


def test_a_cancelled_check_shows_what_it_finished(project, monkeypatch):
    tables = {}
    monkeypatch.setattr(
        "delphi_tasks.artifacts.create_table_artifact",
        lambda table, key, description: tables.update({key: table}),
    )

    def cancel(*_):
        raise TerminationSignal(signal.SIGTERM)

    # The signal comes as the first of two quantities ends.
    monkeypatch.setattr("delphi_flows.refresh._alert", cancel)
    project.study([question("a"), question("b")], ONE | {"memory": "sequential"})
    with pytest.raises(TerminationSignal):
        check(project)
    assert [row["status"] for row in tables["trial-estimates"]] == ["elicited", "unfinished"]
    assert [row["quantity"] for row in tables["trial-changes"]] == ["a"]


def test_only_the_deployments_own_old_idle_checks_are_deleted(prefect_api):
    flow_id = prefect_post(prefect_api, "/flows/", name="tidy")["id"]
    own, other = (
        prefect_post(prefect_api, "/deployments/", name=name, flow_id=flow_id)["id"]
        for name in ("own", "other")
    )

    def end_a_run(name, deployment, tag):
        route = f"/deployments/{deployment}/create_flow_run"
        run = prefect_post(prefect_api, route, name=name, tags=[tag], state={"type": "RUNNING"})
        prefect_post(prefect_api, f"/flow_runs/{run['id']}/set_state", state={"type": "COMPLETED"})

    end_a_run("old idle", own, "idle")
    end_a_run("old change", own, "changed")
    end_a_run("another's", other, "idle")
    before = datetime.now(UTC)
    end_a_run("recent idle", own, "idle")
    with get_client(sync_client=True) as client:
        delete_old_idle_checks(client, own, before)
    kept = prefect_post(prefect_api, "/flow_runs/filter", flows={"id": {"any_": [flow_id]}})
    assert {run["name"] for run in kept} == {"old change", "another's", "recent idle"}


def test_a_result_is_marked_outdated_however_its_refresh_fails(project, server):
    status = "SELECT status, reason FROM latest_estimates"
    project.study(panel=ONE)
    project.run()
    server.respond = lambda _: "No."
    project.run(fresh=True)
    assert project.rows(status)[0][0] == "current"
    project.study(panel=ONE, max_age="0.001s")
    check(project)
    assert project.rows(status)[0][1].startswith("older than max_age; below the quorum")

    project.study(panel=ONE, context="word " * 500, models={MODEL: {"context": 400}})
    for _ in range(2):
        assert check(project).is_failed()
    [(state, reason)] = project.rows(status)
    assert (state, reason.startswith("the context changed"), "exceeds" in reason) == (
        "outdated",
        True,
        True,
    )
    assert project.rows("SELECT count(*) FROM marks") == [(3,)]


def test_a_schedule_goes_on_once_a_run_by_hand_has_cured_a_failure(project, server):
    project.study(panel=ONE | {"humans": "p.csv", "wait_for_humans": True})
    project.write("p.csv", "quantity,expert,estimate\na,analyst-1,\n")
    server.respond = lambda _: "No."
    project.run()
    server.respond = lambda _: None
    assert project.run()["a"].status == "waiting"
    project.write("p.csv", "quantity,expert,estimate\na,analyst-1,0.5\n")
    assert check(project).name == "Completed"


def test_a_schedule_applies_the_budget_to_the_last_24_hours(project, server):
    priced = {MODEL: {"input_price": 1, "output_price": 10}}
    project.study(panel=ONE, models=priced)
    project.run()
    project.study([question("a"), question("b")], ONE, models=priced)
    budget = 0.999 * delphi.run("study.yaml", dry_run=True).cost_high + project.result.cost_usd
    project.study([question("a"), question("b")], ONE, models=priced, budget=budget)
    assert "of the budget is left" in check(project).message
    assert len(server.calls) == 1
    assert project.run()["b"].status == "elicited"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --every or --cron"),
        ({"every": "10"}, "not a duration"),
        ({"cron": "often"}, "not a cron"),
    ],
)
def test_serve_refuses_a_bad_schedule(project, options, message):
    with pytest.raises(delphi.BadInput, match=message):
        delphi.serve(project.study(), **options)


def test_an_alert_is_withheld_only_within_noise(project, server, monkeypatch):
    sent = []
    monkeypatch.setattr("delphi_flows.refresh.emit_event", lambda _, **event: sent.append(event))
    study = load_study(project.study(alert_ratio=1.25))
    moved = {"quantity": "a", "status": "elicited", "unit": "", "previous_estimate": 1}
    for verdict in (True, False, None):
        _alert(study, QuantityResult(**moved, estimate=2, beyond_noise=verdict))
    assert [event["payload"]["beyond_noise"] for event in sent] == [True, None]
