"""What is already answered is not asked again."""

from datetime import timedelta
from unittest.mock import patch

import pytest

import scalable_delphi as delphi
from delphi_core.estimates import reuse
from delphi_core.estimates.judge import Judge
from delphi_core.store.journal import Journal
from delphi_core.study.loader import load_study
from tests.loopback import Reply
from tests.project import ROLES, question

PANEL = {"size": 3}
CHAIN = [question("a"), question("up", relative_to="a"), question("last")]


def without(*roles):
    return lambda call: Reply(ending="refused") if call.role in roles else None


def free_run(project):
    assert delphi.run("study.yaml", dry_run=True).calls == 0
    found = project.run()
    assert (project.result.calls, project.result.ok, project.stale()) == (0, True, {})
    assert delphi.verify("trial").ok
    return found


@pytest.mark.parametrize("memory", ["independent", "sequential"])
def test_a_new_id_takes_over_and_its_successors_stay_current(project, memory):
    panel = PANEL | {"memory": memory}
    project.study(CHAIN, panel)
    before = project.run()["a"].estimate
    for old, new in (("a", "b"), ("b", "c"), ("c", "a")):
        renamed = [CHAIN[0] | {"id": new}, CHAIN[1] | {"relative_to": new}, CHAIN[2]]
        project.study(renamed, panel)
        assert project.stale() == {new: f"renamed from {old}"}
        found = free_run(project)
        assert (found[new].estimate, project.result.removed) == (before, (old,))
        assert [q.quantity for q in found.values() if q.changed] == [new]
    assert project.rows("SELECT count(*) FROM calls") == [(21,)]


def test_only_one_id_takes_over_and_only_from_one_that_has_left(project):
    project.study([question("a")], PANEL)
    project.run()
    twins = [question("a") | {"id": name} for name in "bc"]
    project.study([question("a"), *twins], PANEL)
    assert delphi.run("study.yaml", dry_run=True).calls == 14
    project.study(twins, PANEL)
    assert [q.status for q in project.run().values()] == ["reused", "elicited"]
    project.study([*twins, question("a") | {"id": "d"}], PANEL)
    assert delphi.run("study.yaml", dry_run=True).calls == 7


def test_rows_that_differ_only_in_their_evidence_keep_their_own_answers(project):
    def rows(*ids):
        return [
            {"id": id, "question": "Breached?", "evidence": [{"id": "e", "text": id[-1]}]}
            for id in ids
        ]

    project.study(rows("old_1", "old_2"), PANEL)
    before = project.run()
    project.study(rows("new_3", "new_2", "new_1"), PANEL)
    after = project.run()
    assert project.result.calls == 7
    assert [after[f"new_{n}"].estimate for n in "12"] == [before[f"old_{n}"].estimate for n in "12"]


@pytest.mark.parametrize("edit", [{"quorum": 1}, {"quorum": 3}, {"max_tokens": 9000}])
def test_a_quorum_that_was_met_or_another_cap_changes_nothing(project, edit):
    project.study(CHAIN, PANEL | {"memory": "sequential"})
    project.run()
    project.study(CHAIN, PANEL | {"memory": "sequential"} | edit)
    assert project.stale() == {}
    assert not any(q.changed for q in free_run(project).values())


def test_a_lower_quorum_finishes_a_failed_quantity_from_what_it_has(project, server):
    server.respond = without(*ROLES[1:])
    project.study(panel=PANEL | {"rounds": 1})
    assert project.run()["a"].status == "failed"
    project.study(panel=PANEL | {"rounds": 1, "quorum": 1})
    assert free_run(project)["a"].n_experts == 1


def test_a_higher_quorum_asks_only_the_missing_seat(project, server):
    server.respond = without(ROLES[2])
    project.study(panel=PANEL)
    project.run()
    server.respond, server.calls = without(), []
    project.study(panel=PANEL | {"quorum": 3})
    assert project.stale() == {"a": "the quorum was raised"}
    assert delphi.run("study.yaml", dry_run=True).calls == 2
    a = project.run()["a"]
    assert [(call.role, call.round) for call in server.calls] == [(ROLES[2], 1), (ROLES[2], 2)]
    assert (a.n_experts, a.missing) == (3, {})
    assert a.warnings[0].startswith("Expert C joined to meet a higher quorum")
    free_run(project)


def test_a_higher_cap_asks_only_those_who_were_cut_off(project, server):
    def respond(call):
        if call.role in ROLES[1:] and call.max_tokens < 1000:
            return Reply('{"rationale": "The', "truncated")
        return None

    server.respond = respond
    project.study(panel=PANEL | {"rounds": 1, "max_tokens": 100})
    assert "raise panel.max_tokens" in project.run()["a"].reason
    project.study(panel=PANEL | {"rounds": 1, "max_tokens": 1000})
    assert (project.run()["a"].n_experts, project.result.calls) == (3, 2)


def test_a_result_that_went_back_to_an_earlier_quorums_answers_stays_with_them(project):
    """The first release paid for each quorum apart, and so left records like this one."""
    with patch.object(reuse, "what_is_asked", lambda inputs: inputs):
        for quorum in (2, 1, 2):
            project.study(panel=PANEL | {"quorum": quorum, "rounds": 1})
            project.run()
    assert project.rows("SELECT count(*) FROM calls") == [(6,)]
    assert project.stale() == {}


def test_age_counts_from_the_models_replies_whatever_a_person_edits(project):
    def ruling(after):
        with Journal(project.root / "warehouse.journal.sqlite") as journal:
            policy = reuse.Policy(started_at=answered + after)
            return Judge(load_study("study.yaml"), journal, policy).rule("a").state

    project.study(panel=PANEL | {"rounds": 1, "humans": "people.csv"}, max_age="1d")
    for estimate in (0.2, 0.3):
        project.write("people.csv", f"quantity,expert,estimate\na,analyst-1,{estimate}\n")
        project.run()
    [(answered, calls)] = project.rows("SELECT min(received_at), count(*) FROM calls")
    assert calls == 3
    day = timedelta(days=1)
    assert [ruling(day), ruling(day + timedelta(microseconds=1))] == ["current", "stale"]

    project.study(panel=PANEL | {"rounds": 1, "humans": "people.csv"}, max_age="0.001s")
    project.write("people.csv", "quantity,expert,estimate\na,analyst-1,0.4\n")
    assert (project.run()["a"].people_estimate, project.result.calls) == (0.4, 3)


def test_a_given_value_with_no_question_can_be_renamed_under_its_followers(project):
    for name in ("old", "new"):
        project.study([{"id": name, "given": 0.2}, question("up", relative_to=name)], PANEL)
        project.run()
    assert (project.result.calls, project.stale()) == (0, {})
