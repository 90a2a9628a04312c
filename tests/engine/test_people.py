"""Given values, people on the panel, overrides and Cooke's weights in a study."""

import math

import pytest

import scalable_delphi as delphi
from tests.loopback import answer
from tests.project import ROLES, by_seat, question

HEADER = "quantity,expert,round,low,estimate,high,rationale\n"
FIRST = "a,analyst-1,1,0.5,0.8,0.9,Says analyst-1: the backups are untested.\n"
HYBRID = {"size": 2, "humans": "people.csv"}


def test_a_given_quantity_makes_no_call_and_keeps_its_source(folder):
    folder.study(
        [
            {
                "id": "n",
                "unit": "per year",
                "given": {"low": 2, "estimate": 5, "high": 12, "source": "log"},
            },
            {"id": "pert", "unit": "days", "given": {"min": 0, "mode": 5, "max": 10}},
        ]
    )
    found = folder.run()
    assert (found["n"].status, found["n"].p05, found["n"].estimate, found["n"].p95) == (
        "given",
        2,
        5,
        12,
    )
    assert (found["pert"].estimate, found["pert"].p05) == pytest.approx((5, 1.892554))
    assert folder.rows("SELECT source, given_source FROM estimates WHERE quantity = 'n'") == [
        ("given", "log")
    ]
    assert folder.stale() == {}


def test_people_enter_the_feedback_and_the_pool_and_are_labelled(project, server):
    server.respond = by_seat([0.1, 0.3])
    project.write("people.csv", HEADER + FIRST)
    project.study(panel=HYBRID)
    a = project.run()["a"]
    assert (a.estimate, a.models_estimate, a.people_estimate, a.n_experts) == pytest.approx(
        (0.4, 0.2, 0.8, 3)
    )
    assert "the backups are untested" in next(
        call.user for call in server.calls if call.is_mediator
    )
    assert "from 0.1 to 0.8" in server.calls[-1].user
    assert not any("analyst-1" in call.user for call in server.calls)
    last = "SELECT expert, kind, model FROM judgements WHERE round = 2 ORDER BY 1"
    assert project.rows(last) == [
        ("A", "model", "chat:stand-in"),
        ("B", "model", "chat:stand-in"),
        ("analyst-1", "person", None),
    ]

    project.study(panel=HYBRID | {"human_share": "50%"})
    assert (project.run()["a"].estimate, project.result.calls) == (pytest.approx(0.5), 0)


def test_a_persons_point_judgement_stays_a_point(project, server):
    project.write("people.csv", HEADER + "a,A,1,0.3,0.3,0.3,\n")
    project.study(panel=HYBRID | {"human_share": 1})
    a = project.run()["a"]
    assert (a.p05, a.estimate, a.p95, a.fit["family"]) == (0.3, 0.3, 0.3, "point")


def test_a_run_waits_for_people_and_never_pays_for_a_closed_round_again(project, server):
    project.study(
        [question("a"), question("up", relative_to="a")], HYBRID | {"wait_for_humans": True}
    )
    tables = [("a,analyst-1,1,,,,\n", 2, "round 1"), (FIRST, 3, "round 2"), (FIRST, 0, "round 2")]
    for rows, calls, round in tables:
        project.write("people.csv", HEADER + rows)
        found = project.run()
        assert (found["a"].status, found["a"].reason) == ("waiting", f"{round} waits for analyst-1")
        assert (found["up"].status, project.result.calls, project.result.ok) == (
            "waiting",
            calls,
            True,
        )
    project.write("people.csv", HEADER + FIRST + "a,analyst-1,2,0.4,0.6,0.7,\n")
    assert project.run()["a"].people_estimate == 0.6
    assert sum(" a " in call.question for call in server.calls) == 5
    assert project.rows("SELECT count(*) FROM elicitations WHERE quantity = 'a'") == [(1,)]


def test_an_edit_by_a_person_pays_only_for_what_the_models_saw_of_it(project, server):
    project.study(panel=HYBRID)
    edits = [
        (FIRST, 5),
        (FIRST + "a,analyst-1,2,0.4,0.6,0.7,\n", 0),
        (FIRST.replace("0.8", "0.7"), 3),
        (FIRST, 0),
    ]
    estimates = []
    for rows, calls in edits:
        project.write("people.csv", HEADER + rows)
        assert project.stale()["a"].startswith(
            "people's judgements changed" if estimates else "new"
        )
        estimates.append(project.run()["a"].people_estimate)
        assert project.result.calls == calls
    assert estimates == [0.8, 0.6, 0.7, 0.8]
    assert project.rows("SELECT count(*) FROM calls") == [(len(server.calls),)]


def test_a_prior_is_shown_to_the_panel_but_has_no_vote(project, server):
    server.respond = by_seat([0.1, 0.3])
    project.write("prior.csv", HEADER + FIRST)
    project.study(panel={"size": 2, "rounds": 1}, prior="prior.csv")
    a = project.run()["a"]
    assert (a.estimate, a.n_experts) == (pytest.approx(0.2), 2)
    assert all("low 0.5, estimate 0.8, high 0.9" in call.user for call in server.calls)


def test_an_override_stands_beside_the_panel_and_is_flagged(project, server):
    server.respond = by_seat([0.2])
    row = "quantity,low,estimate,high,by,reason,expires\na,0.5,0.6,0.7,risk owner,{},{}\n"
    shown = "SELECT estimate, p95, panel_estimate, source, override_status FROM latest_estimates"
    project.study([question("a", evidence=["a.md"])], {"size": 1, "rounds": 1}, overrides="o.csv")
    steps = [
        ("First.", ("Audit", "2999-01-01"), (0.6, 0.7, 0.2, "override", "holds")),
        ("Second.", ("Audit", "2999-01-01"), (0.6, 0.7, 0.2, "override", "evidence_changed")),
        ("Second.", ("Reviewed", "2999-01-01"), (0.6, 0.7, 0.2, "override", "holds")),
        ("Second.", ("Reviewed", "2020-01-01"), (0.2, 0.6, 0.2, "panel", "expired")),
    ]
    for evidence, signed, expected in steps:
        project.write("a.md", evidence)
        project.write("o.csv", row.format(*signed))
        a = project.run()["a"]
        assert project.rows(shown) == [pytest.approx(expected)]
        assert (a.estimate, a.panel_estimate) == (expected[0], 0.2)
        assert any("override" in warning for warning in a.warnings) == (expected[-1] != "holds")
        assert bool(delphi.status("study.yaml").warnings) == (expected[-1] != "holds")
    assert len(server.calls) == 2


def test_models_and_people_earn_cookes_weights_by_the_rule_of_the_pool_command(project, server):
    truths = {f"s{number}": 10.0 + number for number in range(10)}
    questions = [question(name, unit="days", known=value) for name, value in truths.items()]

    def judge(who, name):
        """The first is well calibrated, the second is always too high, and the person is vague."""
        middle = truths.get(name, 50) + math.cos(3 * len(name) + truths.get(name, 0))
        return [
            (middle - 2, middle, middle + 2),
            (middle + 5, middle + 6, middle + 7),
            (middle - 9, middle + 0.1, middle + 9),
        ][who]

    def respond(call):
        low, estimate, high = judge(ROLES.index(call.role), call.question.split()[1])
        return answer(estimate, low, high)

    def table(judges):
        lines = [
            f"{n},expert-{who},days,{','.join(map(repr, judge(who, n)))}\n"
            for n in [*truths, "t"]
            for who in judges
        ]
        return "quantity,expert,unit,low,estimate,high\n" + "".join(lines)

    server.respond = respond
    project.write("people.csv", table([2]))
    project.study([question("t", unit="days"), *questions], HYBRID | {"rounds": 1, "pool": "cooke"})
    target = project.run()["t"]
    project.write("all.csv", table([0, 1, 2]))
    project.write(
        "known.csv", "quantity,value\n" + "".join(f"{n},{v}\n" for n, v in truths.items())
    )
    pooled = delphi.pool("all.csv", "cooke", realizations="known.csv")

    scores = target.diagnostics["cooke"]
    assert [score["calibration"] for score in scores["experts"].values()] == pytest.approx(
        [e.calibration for e in pooled.experts]
    )
    assert (
        scores["experts"]["B"]["calibration"]
        < 1e-6
        < scores["experts"]["expert-2 (person)"]["calibration"]
    )
    assert target.estimate == pytest.approx(pooled.quantities[-1].estimate)
    assert scores["leave_one_out"]["verdict"] == "better"

    project.study(
        [question("t", unit="days"), *questions[:3], *[q | {"known": None} for q in questions[3:]]],
        HYBRID | {"rounds": 1, "pool": "cooke"},
    )
    assert any("Too few seeds" in warning for warning in project.run()["t"].warnings)
    assert project.result.calls == 0
