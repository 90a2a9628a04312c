"""Adaptive panels through whole runs: what is paid for, what is stored and what is shown."""

from datetime import timedelta
from pathlib import Path

import pytest

import scalable_delphi as delphi
from delphi_core.audit.checking import audit_warehouse
from delphi_tasks.validator import submit_suite
from tests.audit.damage import in_both
from tests.engine.lifecycle import Clock
from tests.loopback import Failure, Reply, answer
from tests.project import ROLES, question

ADAPTIVE = {"adaptive": True}
HYBRID = ADAPTIVE | {"humans": "people.csv"}
HEADER = "quantity,expert,round,low,estimate,high\n"
AGREES, DIFFERS = "a,analyst,1,0.1,0.2,0.4\n", "a,analyst,1,0.5,0.7,0.8\n"


def respond(call):
    """The experts all but agree, except on a quantity called `split`."""
    if call.is_mediator:
        return None
    step = 0.1 if "split" in call.question else 0.001
    estimate = 0.2 + step * ROLES.index(call.role)
    return answer(estimate, estimate / (2 - estimate), 2 * estimate / (1 + estimate))


@pytest.fixture(autouse=True)
def experts(server):
    server.respond = respond


def calls(project, **options):
    project.run(**options)
    return project.result.calls


def test_a_result_says_who_was_asked_and_why_it_stopped(project):
    project.study([question("a"), question("split")], ADAPTIVE)
    progress = []
    a, split = project.run(on_progress=progress.append).values()
    assert project.result.calls == progress[-1].calls_planned == 3 + 11
    assert (a.estimate, a.asked, a.missing, a.warnings) == (pytest.approx(0.201), [*"ABC"], {}, [])
    assert (a.early_stop["round"], a.early_stop["not_needed"]) == (1, ["D", "E"])
    assert (split.asked, split.early_stop, len(split.rounds)) == ([*"ABCDE"], None, 2)
    reason = a.early_stop["reason"]
    assert reason.startswith("A, B, C agreed in round 1")
    assert project.rows(
        "SELECT asked, not_needed, stop_reason FROM estimates ORDER BY quantity"
    ) == [
        ([*"ABC"], ["D", "E"], reason),
        ([*"ABCDE"], [], None),
    ]
    report = delphi.report("study.yaml")
    assert reason in report.path.read_text()
    assert "not needed: D, E" in report.path.read_text()
    assert [notice.kind for notice in report.notices] == ["Never evaluated"]
    assert (project.stale(), calls(project, offline=True)) == ({}, 0)


def test_turning_it_off_buys_the_rest_and_a_full_result_stands_under_it(project, server):
    project.study(panel=ADAPTIVE)
    project.run()
    project.study()
    assert project.stale() == {"a": "adaptive was turned off"}
    full = project.run()["a"]
    assert (project.result.calls, len({call.key for call in server.calls})) == (8, 11)
    assert (full.estimate, full.early_stop) == (pytest.approx(0.202), None)
    project.study(panel=ADAPTIVE)
    assert (project.run()["a"].elicitation_id, project.result.calls) == (full.elicitation_id, 0)
    assert [calls(project, fresh=True), calls(project, fresh=True), calls(project)] == [3, 3, 0]
    assert delphi.verify("study.yaml").differences == ()


def test_a_higher_quorum_a_new_id_and_age_cost_what_they_must(project, monkeypatch):
    clock = Clock(monkeypatch)
    project.study(panel=ADAPTIVE, max_age="7d")
    project.run()
    project.study(panel=ADAPTIVE | {"quorum": 4}, max_age="7d")
    assert (project.run()["a"].asked, project.result.calls) == ([*"ABCD"], 1)
    project.study([question("a") | {"id": "b"}], ADAPTIVE, max_age="7d")
    assert (project.run()["b"].asked, project.result.calls) == ([*"ABCD"], 0)
    clock.lead += timedelta(days=8)
    assert (project.stale(), calls(project)) == ({"b": "older than max_age"}, 3)
    assert delphi.verify("study.yaml").differences == ()


def test_an_expert_who_refuses_is_replaced_but_one_whose_call_fails_is_not(project, server):
    trouble = {ROLES[1]: Reply(ending="refused"), ROLES[3]: Failure(400)}
    server.respond = lambda call: trouble.get(call.role) or respond(call)
    project.study(panel=ADAPTIVE)
    assert project.run()["a"].status == "failed"
    del trouble[ROLES[3]]
    a = project.run()["a"]
    assert (project.result.calls, a.asked, [*a.missing]) == (1, [*"ABCD"], ["B"])
    assert a.early_stop["not_needed"] == ["E"]
    assert delphi.verify("study.yaml").differences == ()


def test_a_person_who_answers_after_an_early_stop_is_heard(project):
    project.write("people.csv", HEADER + "a,analyst,1,,,\n")
    project.study(panel=HYBRID)
    assert calls(project) == 3
    project.write("people.csv", HEADER + AGREES)
    a = project.run()["a"]
    assert (project.result.calls, a.n_experts, a.reason) == (0, 4, "people's judgements changed")
    project.write("people.csv", HEADER + AGREES + "a,analyst,2,0.5,0.7,0.8\n")
    assert (project.run()["a"].people_estimate, project.result.calls) == (0.7, 8)
    assert delphi.verify("study.yaml").differences == ()


@pytest.mark.parametrize(
    ("row", "status", "more"), [(AGREES, "elicited", 0), (DIFFERS, "waiting", 8)]
)
def test_a_panel_that_waits_decides_when_its_people_have_answered(project, row, status, more):
    project.write("people.csv", HEADER + "a,analyst,1,,,\n")
    project.study(panel=HYBRID | {"wait_for_humans": True})
    assert (project.run()["a"].status, project.result.calls) == ("waiting", 3)
    project.write("people.csv", HEADER + row)
    assert (project.run()["a"].status, project.result.calls) == (status, more)


def checked():
    return audit_warehouse(Path("warehouse.duckdb"), None, submit_suite)


def test_verify_and_check_find_a_stop_that_the_replies_do_not_bear_out(project):
    project.study([question("a"), question("split")], ADAPTIVE)
    project.run()
    assert checked().failures == ()
    # The record that a panel would leave if it had stopped despite its differences.
    split = "elicitation_id IN (SELECT elicitation_id FROM elicitations WHERE quantity = 'split')"
    stop = """'{"round": 1, "spread": 0.01, "not_needed": [], "reason": ""}'"""
    in_both(
        f"DELETE FROM closings WHERE round = 2 AND {split}",
        f"UPDATE closings SET early_stop = {stop} WHERE {split}",
        f"UPDATE results SET early_stop = {stop}",
        """UPDATE closings SET early_stop = replace(early_stop, '"D"', '"C"') WHERE NOT """ + split,
    )
    problems = "\n".join(one.problem for one in delphi.verify("study.yaml").differences)
    assert "it stopped early, although its experts did not agree" in problems
    assert "it stopped early, but the panel went on" in problems
    assert 'early_stop.not_needed[1] is "C", but should be "D"' in problems
    assert "spread at the early stop" in str(checked().failures)


@pytest.mark.parametrize(
    "keys", [{"pool": "cooke"}, {"weights": [1, 1, 1, 1, 2]}, {"memory": "sequential"}], ids=str
)
def test_it_is_refused_where_every_answer_is_needed(project, keys):
    project.study([question("a", known=0.2)], ADAPTIVE | keys)
    with pytest.raises(delphi.BadInput, match=r"adaptive\): this cannot go with"):
        project.run()
