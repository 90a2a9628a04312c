"""Noise, objections, the date and relations, through whole runs."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import scalable_delphi as delphi
from delphi_core.audit.suites import warehouse_suites
from delphi_core.estimates.moves import MoveRecord
from delphi_core.estimates.reuse import Policy
from delphi_core.store.access import read_warehouse
from delphi_core.store.journal import Journal
from tests.loopback import answer
from tests.project import by_seat, question

ONE_ROUND = {"rounds": 1, "size": 3}
MOVES = "SELECT beyond_noise FROM estimates ORDER BY valid_from"


def noted(text, **keys):
    return [question("a", evidence=[{"id": "note", "text": text}], **keys)]


def edit_journal(project, statement):
    with closing(sqlite3.connect(project.root / "warehouse.journal.sqlite")) as db, db:
        db.execute(statement)
    (project.root / "warehouse.duckdb").unlink(missing_ok=True)


def judged_on_upgrade(project):
    """The verdicts that the same rows get if they come from the first release."""
    with Journal(project.root / "warehouse.journal.sqlite") as new, Journal(format=1) as old:
        for table, names in old.tables().items():
            old.insert_cells(table, names, new.cells(table, names))
        old.migrate()
        return [move.beyond_noise for move in old.select(MoveRecord)]


def dates_told(calls):
    found = (re.search(r"Today's date is (\S+)\.", c.user) for c in calls if not c.is_mediator)
    return {one and one[1] for one in found}


@pytest.fixture
def days_pass(monkeypatch):
    def policy_in(days):
        later = datetime.now(UTC) + timedelta(days=days)
        monkeypatch.setattr("delphi_core.engine.run.Policy", lambda *args: Policy(*args, later))
        return later.date().isoformat()

    return policy_in


def test_each_change_says_whether_it_is_beyond_noise(project, server):
    verdicts = []
    for text, panel, estimates in [
        ("first", {}, [0.18, 0.2, 0.22]),
        ("a comma moved", {}, [0.23, 0.19, 0.21]),
        ("a breach", {}, [0.4, 0.39, 0.47]),
        ("a breach", {"pool": "median"}, []),
    ]:
        server.respond = by_seat(estimates)
        project.study(noted(text), ONE_ROUND | panel)
        verdicts.append(project.run()["a"].beyond_noise)
    project.write(
        "o.csv", "quantity,low,estimate,high,by,reason,expires\na,0.3,0.41,0.5,CRO,Audit,2999-01-01"
    )
    project.study(noted("a breach"), ONE_ROUND | {"pool": "median"}, overrides="o.csv")
    verdicts.append(project.run()["a"].beyond_noise)

    assert verdicts == [None, False, True, None, None]
    assert [verdict for (verdict,) in project.rows(MOVES)] == verdicts
    assert [c["beyond_noise"] for c in project.json("history", "trial")["changes"]] == verdicts
    assert re.search(
        "within noise +superseded +evidence", project.invoke("history", "trial").stdout
    )
    assert judged_on_upgrade(project) == [False, True]
    edit_journal(project, "UPDATE moves SET beyond_noise = 0")
    assert [one.problem for one in delphi.verify("trial").differences] == [
        "beyond_noise is false, but should be true"
    ]


def test_objections_are_counted_and_a_majority_brings_a_warning(project, server):
    said = ["No period is given.", "None.", "", ["Which plant?"], "No period is given."]
    replies = [answer(0.1 + n / 50) | {"objection": text} for n, text in enumerate(said)]
    server.respond = by_seat(replies)
    project.study([question(name) for name in "abcd"], {"rounds": 1})
    done = project.invoke("run", "study.yaml")
    assert "A, E: No period is given." in done.stdout
    assert done.stderr.count("objects to the question") == 1
    assert project.json("run", "study.yaml")["quantities"][0]["objections"] == 3
    query = "SELECT objection FROM judgements WHERE quantity = 'a' ORDER BY expert"
    assert project.rows(query) == [(said[0],), (None,), (None,), ("Which plant?",), (said[0],)]

    server.respond = by_seat([*replies[:4], 0.3])
    a = project.run(fresh=True, quantities="a")["a"]
    assert (a.objections, "objections" in a.warning_kinds) == (2, False)


def test_the_date_stays_with_its_replies_and_makes_nothing_stale(project, server, days_pass):
    first = days_pass(-3)
    server.respond = by_seat([0.1, 0.2, 0.3, 0.4, 0.5])
    project.write("people.csv", "quantity,expert,round,low,estimate,high\na,Ann,1,0.1,0.2,0.3")
    project.study(panel={"size": 3, "humans": "people.csv"})
    project.run()
    later = days_pass(0)
    assert project.run()["a"].status == "reused"
    # Round 1 is taken over, and round 2 is asked again.
    project.write("people.csv", "quantity,expert,round,low,estimate,high\na,Ann,1,0.1,0.25,0.3")
    assert project.run()["a"].status == "elicited"
    assert dates_told(server.calls) == {first}
    project.study(noted("News."), ONE_ROUND)
    project.run()
    told = project.rows("SELECT told_date FROM elicitations ORDER BY seq")
    assert told == [(first,), (first,), (later,)]
    assert dates_told(server.calls) == {first, later}


@pytest.mark.parametrize(("days", "answered"), [(3, False), (200, False), (200, True)])
def test_only_a_question_long_unanswered_takes_a_new_date(
    project, server, days_pass, days, answered
):
    first = days_pass(-days)
    server.respond = by_seat([0.1 if answered else "nonsense", "nonsense"])
    project.study(panel={"size": 2, "rounds": 1, "quorum": 2})
    assert project.run()["a"].status == "failed"
    today, asked = days_pass(0), len(server.calls)
    server.respond = by_seat([0.1, 0.2])
    assert project.run()["a"].status == "elicited"
    assert len(server.calls) - asked == 2 - answered
    assert dates_told(server.calls[asked:]) == {first if answered or days == 3 else today}
    assert project.run()["a"].status == "reused"


def test_stress_arms_share_the_date_of_their_control(project, server, days_pass):
    def stress(*assumptions, text="A fact."):
        scenarios = [{"name": one, "assume": one} for one in assumptions]
        project.study(noted(text), {"rounds": 1, "size": 1}, scenarios=scenarios)
        asked = len(server.calls)
        delphi.stress("study.yaml", replicates=2)
        return dates_told(server.calls[asked:])

    first = days_pass(-3)
    assert stress() == {first}
    days_pass(0)
    assert stress("war") == {first}
    # The arm without the note is the same as before, so the new control takes its date.
    assert stress(text="Another fact.") == {first}
    edit_journal(project, "UPDATE elicitations SET told_date = NULL")
    assert stress("peace") == {None}


def test_a_broken_relation_is_reported_and_not_repaired(project, server):
    project.write("rows.csv", "v,cap\nx,0.5\ny z,0.1")
    server.respond = lambda call: answer(0.3 if "soon" in call.question else 0.2)
    quantities = [question("soon"), question("ever"), question("p_{v}", for_each="rows.csv")]
    relations = ["soon <= ever", "sum(p_{v}) == 0.41", "p_{v} <= {cap}", "soon + ever < 1"]
    project.study(quantities, {"rounds": 1, "size": 1}, relations=relations)
    assert project.run(quantities="soon")["soon"].estimate == 0.3
    assert project.result.broken_relations == ()

    done = project.json("run", "study.yaml")
    assert done["broken_relations"] == ["soon <= ever", "`p_y z` <= 0.1"]
    assert "0.3 on the left and 0.2 on the right" in done["warnings"][0]
    assert [q["estimate"] for q in done["quantities"]] == [0.3, 0.2, 0.2, 0.2]
    with read_warehouse(project.root / "warehouse.duckdb") as reading:
        *_, suite = warehouse_suites(reading.db, None)
    assert (suite.name, suite.table["broken"].to_list()) == ("relations", [1, 0, 0, 1, 0])

    project.write(
        "o.csv", "quantity,low,estimate,high,by,reason,expires\never,0.3,0.4,0.5,CRO,Why,2999-01-01"
    )
    project.study(quantities, {"rounds": 1, "size": 1}, relations=relations[0], overrides="o.csv")
    project.run()
    assert (project.result.calls, project.result.broken_relations) == (0, ())


@pytest.mark.parametrize(
    ("relation", "cause"),
    [
        ("soon <= evre", "no quantity named 'evre'. Did you mean 'ever'"),
        ("soon + ever", "a relation is a comparison"),
        ("soon + ever = 1", "write the comparison as"),
        ("bernoulli(soon) <= ever", "it has no bernoulli"),
        ("1 < 2", "names no quantity"),
    ],
)
def test_a_faulty_relation_is_refused_before_any_call(project, server, relation, cause):
    project.study([question("soon"), question("ever")], relations=[relation])
    with pytest.raises(delphi.BadInput, match=cause):
        project.run()
    assert server.calls == []
