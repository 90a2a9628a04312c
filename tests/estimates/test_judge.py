"""After a failure, a run, `status`, SQL, `risk` and `report` give one answer."""

from contextlib import suppress

import pytest

import scalable_delphi as delphi
from tests.loopback import Failure, Reply, answer
from tests.project import ROLES, question
from tests.release.archive import unpack

SMALL = {"size": 3, "rounds": 1}
RISK = {"outputs": {"loss": "b"}}
REFUSED = Reply(ending="refused")


def assert_b_stands(project, estimate):
    assert "b" not in project.stale()
    in_force = "SELECT status, estimate FROM latest_estimates WHERE quantity = 'b'"
    assert project.rows(in_force) == [("current", estimate)]
    assert [used.estimate for used in delphi.risk("study.yaml").estimates] == [estimate]
    stale = [n.quantities for n in delphi.report("study.yaml").notices if n.kind == "Stale"]
    assert not any("b" in names for names in stale)


@pytest.mark.parametrize("panel", [{"pool": "cooke"}, {"memory": "sequential"}])
def test_others_go_on_without_a_refused_seed_or_predecessor(project, server, panel):
    def respond(call):
        return REFUSED if call.question == "Will a happen?" else None

    server.respond = respond
    quantities = [question("seed", known=0.3), question("a", known=0.2), question("b")]
    project.study(quantities, SMALL | panel, risk=RISK)
    found = project.run()
    assert (found["a"].status, list(project.stale())) == ("failed", ["a"])
    assert_b_stands(project, found["b"].estimate)

    # An outage while it is tried again takes nothing from them either.
    server.respond = lambda _: Failure(503, headers={"retry-after-ms": "1"})
    with suppress(delphi.RunStopped):
        project.run()
    assert project.rows("SELECT last(cause ORDER BY seq) FROM failures") == [("transport",)]
    assert_b_stands(project, found["b"].estimate)


@pytest.mark.parametrize("panel", [{}, {"memory": "sequential"}])
def test_a_second_opinion_that_fails_takes_nothing_from_the_first(project, server, panel):
    project.study([question("a"), question("b", relative_to="a")], SMALL | panel, risk=RISK)
    project.run()
    server.respond = lambda call: REFUSED if call.question == "Will a happen?" else answer(0.7)
    found = project.run(fresh=True)
    assert (found["a"].status, found["b"].estimate) == ("failed", 0.7)
    assert found["a"].reason.endswith("the earlier result stays in force")
    assert project.stale() == {}
    assert_b_stands(project, 0.7)
    assert (project.run()["a"].status, project.result.calls) == ("reused", 0)

    server.respond = lambda call: REFUSED if call.role != ROLES[0] else None
    project.run(fresh=True)
    assert_b_stands(project, 0.7)


def test_a_corrected_method_reaches_old_results_as_history_and_followers_keep_their_baseline(
    folder,
):
    unpack(folder.root)
    history = """SELECT method, p05, p95, reason FROM results
        WHERE quantity = '{}' AND experiment = '' ORDER BY seq"""
    assert not any(q.stale for q in delphi.status("cooke.yaml").quantities)
    result = delphi.run("cooke.yaml", adopt=True)
    assert (result.calls, {q.changed for q in result.quantities}) == (0, {True})
    old, new = folder.rows(history.format("repair"))
    assert (old[0], new[0]) == (1, 2)
    assert new[3].startswith("the method was corrected")
    assert new[1:3] != pytest.approx(old[1:3])

    shown = "SELECT (inputs ->> '$.baseline.p05')::DOUBLE FROM elicitations WHERE quantity = '{}'"
    assert folder.rows(shown.format("rushed_repair")) == [(old[1],)]
    assert not any(q.stale for q in delphi.status("cooke.yaml").quantities)
    assert delphi.verify("cooke").ok


def test_a_sequence_goes_on_past_what_follows_a_refused_quantity(project, server):
    server.respond = lambda call: REFUSED if call.question == "Will a happen?" else None
    quantities = [question("a"), question("up", relative_to="a"), question("b")]
    project.study(quantities, SMALL | {"memory": "sequential"})
    assert [q.status for q in project.run().values()] == ["failed", "failed", "elicited"]
    assert list(project.stale()) == ["a", "up"]


def test_a_run_reports_the_weights_that_an_unfinished_second_opinion_left(project, server):
    seeds = [question("a", known=0.2), question("seed", known=0.3)]
    project.study([*seeds, question("b")], SMALL | {"pool": "cooke"}, risk=RISK)
    project.run()
    outage = Failure(503, headers={"retry-after-ms": "50"})
    server.respond = lambda c: outage if c.question == "Will a happen?" else answer(0.4, 0.1, 0.7)
    try:
        result = delphi.run("study.yaml", fresh=True)
    except delphi.RunStopped as stopped:
        result = stopped.result
    assert [q.status for q in result.quantities] == ["failed", "elicited", "elicited"]
    assert_b_stands(project, result.quantities[2].estimate)

    # What that run left unfinished is no longer asked, so the next one starts anew.
    project.study([{"id": "a", "given": 0.2}, seeds[1], question("b")], SMALL | {"pool": "cooke"})
    project.run(fresh=True)
    assert project.result.calls == 6
