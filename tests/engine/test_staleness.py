"""What is asked again, what is reused, and the history that results."""

import os
import shutil

import pytest

import scalable_delphi as delphi
from delphi_core.estimates.judge import Judge
from delphi_core.store.journal import Journal
from delphi_core.study.loader import load_study
from tests.loopback import Failure, ModelServer, answer
from tests.project import by_seat, question

SMALL = {"size": 3, "rounds": 1}
TWO = [question("a", evidence=["a.md"]), question("b", evidence=["b.md"])]


@pytest.fixture
def stored(project):
    project.write("a.md", "First.")
    project.write("b.md", "Other.")
    project.study(TWO, SMALL)
    assert project.stale() == {"a": "new quantity", "b": "new quantity"}
    return project.run()


def history(project, quantity="a"):
    return project.rows(
        f"SELECT status, reason FROM estimates WHERE quantity = '{quantity}' ORDER BY valid_from"
    )


def test_a_second_run_makes_no_call_and_leaves_no_trace(project, server, stored):
    os.utime("a.md", (0, 0))
    again = project.run()
    assert (len(server.calls), project.stale()) == (6, {})
    assert [(q.status, q.estimate) for q in again.values()] == [
        ("reused", q.estimate) for q in stored.values()
    ]
    assert project.rows("SELECT (SELECT count(*) FROM runs), count(*) FROM estimates") == [(1, 2)]


def test_an_edit_asks_that_quantity_alone_and_undoing_it_asks_nothing(project, stored):
    project.write("a.md", "Second.")
    assert project.stale() == {"a": "evidence changed: a"}
    edited = project.run()
    assert (edited["a"].status, edited["b"].status, project.result.calls) == (
        "elicited",
        "reused",
        3,
    )
    assert edited["a"].previous_estimate == stored["a"].estimate != edited["a"].estimate

    project.write("a.md", "First.")
    assert (project.run()["a"].estimate, project.result.calls) == (stored["a"].estimate, 0)
    assert [status for status, _ in history(project)] == ["superseded", "superseded", "current"]
    gaps = """SELECT valid_to IS NOT DISTINCT FROM lead(valid_from) OVER (
        PARTITION BY quantity ORDER BY valid_from) FROM estimates"""
    assert project.rows(gaps) == [(True,)] * 4


def test_a_failed_refresh_leaves_the_old_value_marked_outdated(project, server, stored):
    server.respond = lambda _: "No."
    project.write("a.md", "Second.")
    assert project.run()["a"].estimate is None
    [(estimate, status, reason)] = project.rows(
        "SELECT estimate, status, reason FROM latest_estimates WHERE quantity = 'a'"
    )
    assert (estimate, status) == (stored["a"].estimate, "outdated")
    assert reason.startswith("evidence changed: a; below the quorum")

    project.write("a.md", "First.")
    project.run()
    assert history(project) == [("current", "new quantity")]


def test_a_removed_quantity_leaves_the_latest_estimates_and_can_return_free(project, stored):
    project.study(TWO[1:], SMALL)
    project.run()
    assert project.result.removed == ("a",)
    assert project.rows("SELECT quantity FROM latest_estimates") == [("b",)]
    project.study(TWO, SMALL)
    assert (project.run()["a"].estimate, project.result.calls) == (stored["a"].estimate, 0)
    assert [status for status, _ in history(project)] == ["removed", "current"]


def test_everything_that_the_user_controls_is_in_the_fingerprint(project, stored, monkeypatch):
    project.write("prior.csv", "quantity,expert,low,estimate,high\na,analyst-1,0.1,0.2,0.3\n")
    edits = {
        "the question changed": ([TWO[0] | {"question": "Other?"}], {}, {}),
        "the bounds or the scale changed": ([TWO[0] | {"max": 0.9}], {}, {}),
        "evidence added: b": ([TWO[0] | {"evidence": ["a.md", "b.md"]}], {}, {}),
        "evidence removed: a": ([question("a")], {}, {}),
        "the context changed": (TWO, {}, {"context": "New."}),
        "the prior changed": (TWO, {}, {"prior": "prior.csv"}),
        "the panel changed": (TWO, {"personas": "security"}, {}),
        "a model or its endpoint changed": (TWO, {"model": "chat:other"}, {}),
    }
    for reason, (quantities, panel, keys) in edits.items():
        project.study(quantities, SMALL | panel, **keys)
        assert project.stale()["a"] == reason
    project.study(TWO, SMALL, max_age="9w", alert_ratio=2)
    assert project.stale() == {}
    with ModelServer() as elsewhere:
        monkeypatch.setenv("DELPHI_CHAT_BASE_URL", f"{elsewhere.url}/v1")
        project.run()
        assert len(elsewhere.calls) == 6


@pytest.mark.parametrize(
    ("personas", "fingerprint"),
    [
        ("general", "635fe6928ac3"),
        ("security", "a28f80582d31"),
        ("superforecaster", "337e981b6850"),
    ],
)
def test_an_upgrade_does_not_change_fingerprints(folder, personas, fingerprint):
    """If this fails, every user's stored answers have gone stale and would be paid for again."""
    quantity = question(
        "a", evidence=[{"id": "e", "text": "Seen."}], unit="USD", min=0, scale="log"
    )
    study = load_study(
        folder.study([quantity], {"model": "openai:m", "personas": personas}, context="Here.")
    )
    standing = Judge(study, Journal()).standings["a"]
    assert standing.choice.record.fingerprint[:12] == fingerprint


def test_replicates_are_asked_and_kept_apart(project, server):
    values = iter([0.1, 0.2, 0.3])
    server.respond = lambda _: answer(next(values))
    project.study(panel={"size": 1, "rounds": 1})
    assert [project.run(fresh=True)["a"].estimate for _ in range(3)] == [0.1, 0.2, 0.3]
    assert (project.run()["a"].estimate, len(server.calls)) == (0.3, 3)
    assert project.rows("SELECT replicate, estimate FROM judgements ORDER BY 1") == [
        (0, 0.1),
        (1, 0.2),
        (2, 0.3),
    ]


def test_a_fresh_run_that_stopped_is_finished_before_another_starts(project, server, stored):
    server.respond = lambda call: Failure(401) if " b " in call.question else None
    with pytest.raises(delphi.RunStopped):
        project.run(fresh=True, concurrency=1)
    assert project.rows("SELECT DISTINCT status FROM latest_estimates") == [("current",)]
    server.respond = lambda _: None
    resumed = project.run(fresh=True)
    assert (resumed["a"].status, resumed["b"].status) == ("reused", "elicited")
    assert project.rows("SELECT max(replicate), count(*) FROM judgements") == [(1, 12)]


def test_max_age_makes_a_result_stale(project, stored):
    project.study(TWO, SMALL, max_age="1w")
    assert project.stale() == {}
    project.study(TWO, SMALL, max_age="0.001s")
    assert project.stale() == {"a": "older than max_age", "b": "older than max_age"}
    project.run()
    assert (project.result.calls, history(project)[-1]) == (6, ("current", "older than max_age"))


def test_changing_the_pool_makes_no_call_except_for_what_follows_it(project, server):
    server.respond = by_seat([0.1, 0.2, 0.6])
    project.study(panel=SMALL)
    project.run()
    odds = (1 / 9 * 1 / 4 * 3 / 2) ** (1 / 3)
    pools = [
        ({"pool": "median"}, 0.2),
        ({"pool": "logodds"}, odds / (1 + odds)),
        ({"weights": [2, 1, 1]}, 0.25),
    ]
    for panel, expected in pools:
        project.study(panel=SMALL | panel)
        assert project.stale() == {"a": "the pool changed (no call needed)"}
        a = project.run()["a"]
        assert (a.estimate, a.ci_low, project.result.calls) == (pytest.approx(expected), None, 0)
    assert len(history(project)) == 4

    for pool in ("mean", "median"):
        project.study([question("a"), question("up", relative_to="a")], SMALL | {"pool": pool})
        found = project.run()
        assert (found["a"].status, found["up"].status) == ("reused", "elicited")


def test_a_pool_that_is_undefined_fails_rather_than_guesses(project, server):
    server.respond = by_seat([answer(0, 0, 0.1), 0.2, 0.6])
    project.study([question("a"), question("up", relative_to="a")], SMALL | {"pool": "logodds"})
    found = project.run()
    assert "no finite log-odds" in found["a"].reason
    assert (found["up"].status, found["up"].reason) == ("failed", "it depends on a, which failed")


def test_a_new_row_is_asked_alone_and_its_columns_reach_sql(project):
    family = [
        {"id": "breach_{supplier}", "for_each": "s.csv", "question": "Is {supplier} breached?"}
    ]
    project.study(family, SMALL)
    project.write("s.csv", "supplier,tier\nacme,1\nbolt,1\n")
    project.run()
    project.write("s.csv", "supplier,tier\ncog,2\nacme,1\nbolt,2\n")
    assert [q.status for q in project.run().values()] == ["elicited", "reused", "reused"]
    assert project.rows(
        "SELECT attributes['tier'], count(*) FROM latest_estimates GROUP BY 1 ORDER BY 1"
    ) == [("1", 1), ("2", 2)]


def test_a_copy_cannot_take_over_a_studys_history(project, server, stored):
    shutil.copy("study.yaml", "copy.yaml")
    with pytest.raises(delphi.BadInput, match=r"belongs to .*study\.yaml.*--adopt"):
        delphi.run("copy.yaml")
    assert delphi.run("copy.yaml", adopt=True).calls == 0
    with pytest.raises(delphi.BadInput, match=r"belongs to .*copy\.yaml"):
        project.run()


def test_offline_replays_and_fails_on_the_first_missing_reply(project, server, stored, monkeypatch):
    for name in server.environment:
        monkeypatch.delenv(name)
    assert project.run(offline=True)["a"].estimate == stored["a"].estimate
    project.write("b.md", "Edited.")
    with pytest.raises(delphi.DelphiError, match="no reply for b · round 1 · expert A"):
        project.run(offline=True)
    assert len(server.calls) == 6
