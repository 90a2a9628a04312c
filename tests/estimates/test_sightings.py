"""What people wrote counts only for the question that they were asked."""

import csv

import pytest

import scalable_delphi as delphi
from tests.loopback import answer
from tests.project import question

HEADER = "quantity,expert,round,low,estimate,high,rationale\n"
ANSWER = "{},analyst-1,1,0.05,0.1,0.2,{}\n"
PANEL = {"size": 1, "rounds": 1, "humans": "people.csv"}
NEGATED = {"id": "a", "question": "Will a not happen?"}
OVERRIDE = "quantity,estimate,by,reason,expires\n{},3000000,risk owner,{},2999-01-01\n"


def about_people(quantity):
    return [warning for warning in quantity.warnings if "analyst-1" in warning]


@pytest.fixture
def answered(project, server):
    server.respond = lambda call: answer(0.9 if "not happen" in call.question else 0.1)
    project.write("people.csv", HEADER + ANSWER.format("a", "Rare."))
    project.study(panel=PANEL)
    assert about_people(project.run()["a"]) == []
    return project


def test_an_answer_to_another_question_is_left_out_until_it_is_confirmed(answered):
    answered.study([NEGATED], PANEL)
    a = answered.run()["a"]
    assert (a.estimate, a.people_estimate, answered.stale()) == (0.9, None, {})
    [warning] = about_people(a)
    assert warning.startswith("analyst-1's answer was given to another question, and is left out")
    assert warning in answered.rows("SELECT warnings FROM latest_estimates")[0][0]

    answered.write("people.csv", HEADER + ANSWER.format("a", "Still my view."))
    assert (answered.run()["a"].estimate, answered.result.calls) == (0.5, 0)
    assert delphi.verify("trial").ok


def test_the_person_is_waited_for_again_and_gets_an_empty_row(answered):
    answered.study([NEGATED], PANEL | {"wait_for_humans": True})
    a = answered.run()["a"]
    assert (a.status, a.reason) == ("waiting", "round 1 waits for analyst-1")
    assert answered.rows("SELECT status FROM latest_estimates") == [("outdated",)]
    form = delphi.export("study.yaml", questionnaire=True, format="csv").path
    [row] = csv.DictReader(form.read_text("utf-8-sig").splitlines())
    assert (row["question"], row["estimate"], row["rationale"]) == (NEGATED["question"], "", "")

    answered.study(panel=PANEL | {"wait_for_humans": True})
    assert (answered.run()["a"].people_estimate, answered.result.calls) == (0.1, 0)


def test_an_answer_that_no_round_has_used_yet_is_tied_to_its_question_too(project):
    project.write("people.csv", HEADER + ANSWER.format("a", "") + "a,analyst-2,1,,,,\n")
    project.study(panel=PANEL | {"wait_for_humans": True})
    assert project.run()["a"].reason == "round 1 waits for analyst-2"
    project.study([NEGATED], PANEL | {"wait_for_humans": True})
    assert project.run()["a"].reason == "round 1 waits for analyst-1, analyst-2"


def test_a_new_id_does_not_bring_back_what_was_set_aside(answered):
    answered.study([NEGATED], PANEL)
    answered.run()
    answered.study([NEGATED | {"id": "b"}], PANEL)
    answered.write("people.csv", HEADER + ANSWER.format("b", "Rare."))
    assert (answered.run()["b"].estimate, answered.result.calls) == (0.9, 0)


def test_renaming_and_rewording_at_once_does_not_bring_the_answer_along(answered):
    answered.study([NEGATED | {"id": "b"}], PANEL)
    answered.write("people.csv", HEADER + ANSWER.format("b", "Rare."))
    assert answered.run()["b"].estimate == 0.9


def test_on_new_evidence_the_answer_stands_and_is_flagged(answered):
    answered.study([question("a", evidence=[{"id": "news", "text": "Seen."}])], PANEL)
    a = answered.run()["a"]
    assert a.people_estimate == 0.1
    assert about_people(a)[0].startswith(
        "analyst-1's answer still counts, but its evidence has changed"
    )


def test_a_prior_in_another_unit_is_not_shown(project, server):
    project.write("prior.csv", HEADER + "a,analyst-1,1,1000,3000,9000,Last year's view.\n")
    for unit in ("USD", "million USD"):
        project.study([question("a", unit=unit)], {"size": 1, "rounds": 1}, prior="prior.csv")
        a = project.run()["a"]
    assert ["Last year's view" in call.user for call in server.calls] == [True, False]
    assert a.warnings[0].startswith("A prior that was given in USD is left out")


@pytest.mark.parametrize("edit", [{"unit": "million USD"}, {"question": "And per day?"}])
def test_an_override_lapses_with_its_question_or_unit_until_it_is_signed_again(
    project, server, edit
):
    def study(quantity):
        risk = {"outputs": {"loss": "a"}}
        project.study([quantity], {"size": 1, "rounds": 1}, overrides="signed.csv", risk=risk)

    server.respond = lambda _: answer(2.0, 1.9, 2.1)
    project.write("signed.csv", OVERRIDE.format("a", "The audit"))
    study(question("a", unit="USD"))
    assert project.run()["a"].estimate == 3e6

    study(question("a", unit="USD") | edit)
    a = project.run()["a"]
    assert (a.estimate, a.override["status"]) == (2, "question_changed")
    assert "no longer applies" in a.warnings[0]
    in_force = "SELECT estimate, source, override_status FROM latest_estimates"
    assert project.rows(in_force) == [(2, "panel", "question_changed")]
    assert delphi.risk("study.yaml").outputs[0].mean == pytest.approx(2, rel=0.01)
    assert "is overridden" not in project.invoke("run", "study.yaml").stdout

    project.write("signed.csv", OVERRIDE.format("a", "Checked again"))
    assert (project.run()["a"].estimate, project.result.calls) == (3e6, 0)
    assert delphi.verify("trial").ok
