"""`run --quantity` asks those named and what they depend on, and leaves the record true."""

import pytest

import scalable_delphi as delphi
from delphi_core.engine.recorder import Recorder
from tests.loopback import answer
from tests.project import MODEL, question

SMALL = {"size": 1, "rounds": 1}


def asked(project, server, **options):
    """Run, check that SQL agrees with `status`, and say what was asked."""
    server.calls.clear()
    project.run(**options)
    status, stale = (
        dict(project.rows("SELECT quantity, status FROM latest_estimates")),
        project.stale(),
    )
    for each in delphi.status("study.yaml").quantities:
        assert (status.get(each.quantity) == "current") == (each.quantity not in stale)
    return sorted("reader" if c.is_reader else c.question.split()[1] for c in server.calls)


def test_it_asks_those_named_and_their_baselines_and_a_full_run_the_rest(project, server):
    project.write("sites.csv", "site\nnorth\nsouth\n")
    family = question("fire_{site}", for_each="sites.csv")
    elsewhere = question("d", panel="keyless")
    quantities = [question("a"), question("b", relative_to="a"), question("c"), family]
    project.study([*quantities, elsewhere], SMALL, panels={"keyless": {"model": "chat@nowhere:x"}})
    forecast = delphi.run("study.yaml", quantities="b", dry_run=True)
    assert [each.quantity for each in forecast.quantities] == ["a", "b"]
    assert asked(project, server, quantities=["b"]) == ["a", "b"]
    assert [each.quantity for each in project.result.quantities] == ["a", "b"]
    assert project.result.warnings == forecast.warnings
    assert forecast.warnings[0].endswith("in a sequence: a.")
    assert asked(project, server, quantities=["fire_{site}", "b"]) == ["fire_north", "fire_south"]
    assert project.result.warnings == ()
    project.study(quantities, SMALL)
    assert asked(project, server) == ["c"]


@pytest.mark.parametrize(
    ("panel", "needed"), [({"memory": "sequential"}, ["a", "b"]), ({"pool": "cooke"}, ["b", "s"])]
)
def test_it_asks_predecessors_and_seeds_within_a_budget(project, server, panel, needed):
    quantities = [question("a"), question("b"), question("c"), question("s", known=0.2)]
    prices = {MODEL: {"input_price": 1, "output_price": 1}}
    project.study(quantities, SMALL | panel, models=prices)
    assert asked(project, server, quantities=["b"], budget=0) == []
    assert asked(project, server, quantities=["b"], budget=1) == needed
    assert project.result.ok


def test_fresh_is_for_those_named_and_a_follower_is_marked_stale(project, server, monkeypatch):
    chain = [question("a"), question("b", relative_to="a"), question("c", relative_to="b")]
    project.study([*chain, question("d")], SMALL)
    project.run()
    server.respond = lambda call: answer(0.77)
    outdated = "SELECT quantity FROM latest_estimates WHERE status = 'outdated'"
    assert asked(project, server, quantities=["b"], fresh=True) == ["b"]
    assert project.rows(outdated) == [("c",)]
    assert project.result.warnings[0].endswith("until they are run too: c.")
    assert asked(project, server) == ["c"]

    # The same holds for a run that never reaches its end.
    server.respond = lambda call: answer(0.11)
    monkeypatch.setattr(Recorder, "finish", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        project.run(quantities=["b"], fresh=True)
    assert project.rows(outdated) == [("c",)]


def test_the_others_are_neither_removed_nor_renamed(project, server):
    project.study([question(name) for name in "abcd"], SMALL)
    project.run()
    renamed = [question("a") | {"id": "a2"}, question("b") | {"id": "b2"}]
    project.study([*renamed, question("c", max=0.9)], SMALL)
    assert asked(project, server, quantities=["a2"]) == []
    assert project.result.removed == ("a",)
    assert project.rows("SELECT quantity FROM renames") == [("a2",)]
    assert dict(project.rows("SELECT quantity, status FROM latest_estimates")) == {
        "a2": "current",
        **dict.fromkeys("bcd", "outdated"),
    }
    assert asked(project, server) == ["c"]
    assert project.result.removed == ("b", "d")


def test_the_reader_is_asked_only_about_those_named(project, server):
    project.write("reports/annual.md", "ACME and BOLT were both audited.")
    project.study([question("ACME"), question("BOLT")], SMALL, library="reports/")
    for options, name in [({"quantities": ["BOLT"]}, "BOLT"), ({}, "ACME")]:
        assert asked(project, server, **options) == [name, "reader"]
        assert list(server.calls[0].tagged("question").values()) == [f"Will {name} happen?"]


@pytest.mark.parametrize(
    ("names", "cause"), [(["a", "breech"], "'breech'. Did you mean 'breach'"), ([], "at least one")]
)
def test_an_unknown_id_is_refused_before_any_call(project, server, names, cause):
    project.study([question("a"), question("breach")])
    with pytest.raises(delphi.BadInput, match=cause):
        project.run(quantities=names)
    assert server.calls == []


def test_trying_one_quantity_on_another_model_leaves_the_others_current(project):
    project.study([question("a"), question("b")], SMALL)
    project.run()
    project.run(quantities=["a"], model="chat:other")
    assert project.rows("SELECT status FROM latest_estimates WHERE quantity = 'b'") == [
        ("current",)
    ]


def test_a_panel_with_nothing_due_needs_no_key(project, monkeypatch):
    panels = {"costs": {"model": "openai:x"}}
    project.study([question("a", panel="costs")], SMALL, panels=panels)
    project.run()
    monkeypatch.delenv("OPENAI_API_KEY")
    project.study([question("a", panel="costs"), question("b")], SMALL, panels=panels)
    assert project.run()["b"].status == "elicited"
