"""Quantities may have panels of their own, and a panel's name costs nothing."""

import csv

import pytest

import scalable_delphi as delphi
from tests.loopback import answer
from tests.project import ROLES, question

SMALL = {"size": 2, "rounds": 1}
FINANCE = {"finance": {"model": "openai:books", "size": 3}}


def asked(server):
    """The model and the quantity of each call since the last look."""
    calls = sorted(
        (c.model, "reader" if c.is_reader else c.question.split()[1]) for c in server.calls
    )
    server.calls.clear()
    return calls


def test_each_quantity_is_put_to_its_own_panel(project, server):
    quantities = [question("a"), question("b", panel="finance", relative_to="a")]
    project.study(quantities, SMALL, panels={"finance": FINANCE["finance"] | {"rounds": 2}})
    assert delphi.run("study.yaml", dry_run=True).calls == 2 + 7
    found = project.run()
    assert asked(server) == [("books", "b")] * 7 + [("stand-in", "a")] * 2
    assert (found["a"].panel, found["b"].panel) == (None, "finance")
    columns = "SELECT quantity, panel, n_experts FROM latest_estimates ORDER BY 1"
    assert project.rows(columns) == [("a", None, 2), ("b", "finance", 3)]
    assert project.stale() == {}
    assert delphi.verify("trial").ok
    assert delphi.check().failures == ()


def test_a_move_to_an_identical_panel_is_free_and_reaches_sql(project, server):
    project.study([question("a"), question("b")], SMALL)
    project.run()
    # Nobody has a key for the panel that is never asked.
    panels = {"twin": {"size": 2}, "unused": {"model": "chat@nowhere:x"}}
    project.study([question("a"), question("b", panel="twin")], SMALL, panels=panels)
    assert project.stale() == {}
    project.run()
    assert project.result.calls == 0
    assert project.rows("SELECT quantity, panel, reason FROM latest_estimates ORDER BY 1") == [
        ("a", None, "new quantity"),
        ("b", "twin", "moved to the panel twin"),
    ]


def test_a_move_makes_a_risk_run_out_of_date(project, server):
    def is_flagged_with(**keys):
        risk = {"outputs": {"both": "a * b"}, "draws": 1000}
        project.study([question("a"), question("b", **keys)], SMALL, panels={"twin": {}}, risk=risk)
        project.run()
        return "Out of date" in delphi.report("study.yaml").path.read_text("utf-8")

    is_flagged_with(panel="twin")
    delphi.risk("study.yaml")
    assert (is_flagged_with(panel="twin"), is_flagged_with()) == (False, True)


def test_a_sequence_stays_within_its_panel(project, server):
    def write(first):
        quantities = [
            first,
            question("b", panel="twin"),
            question("c"),
            question("d", panel="twin"),
        ]
        project.study(quantities, SMALL | {"memory": "sequential"}, panels={"twin": {"size": 1}})

    write(question("a"))
    project.run()
    prompts = {call.question.split()[1]: call.user for call in server.calls}
    remembered = {
        name: [x for x in "abcd" if f"Will {x} " in text] for name, text in prompts.items()
    }
    assert remembered == {"a": ["a"], "b": ["b"], "c": ["a", "c"], "d": ["b", "d"]}
    write(question("a", max=0.9))
    assert set(project.stale()) == {"a", "c"}


def test_cookes_weights_are_earned_on_a_panels_own_seeds(project, server):
    """Expert A is right about the default panel's seeds, and B about those of the other."""

    def respond(call):
        return answer([0.1, 0.8][ROLES.index(call.role)])

    server.respond = respond
    quantities = [
        *(question(f"s{n}", known=0.1) for n in range(3)),
        *(question(f"t{n}", known=0.8, panel="twin") for n in range(3)),
        *(question("a"), question("b", panel="twin")),
    ]
    project.study(quantities, SMALL | {"pool": "cooke"}, panels={"twin": {"size": 2}})
    found = project.run()
    assert found["a"].estimate < 0.2 < 0.7 < found["b"].estimate
    assert delphi.verify("trial").ok
    page = delphi.report("study.yaml").path.read_text("utf-8")
    scores = page.partition('<section id="cooke">')[2].partition("</section>")[0]
    assert (scores.count("<table>"), "<h4>twin</h4>" in scores) == (2, True)
    assert page.count("<dt>Panel</dt><dd>twin</dd>") == 4

    scored = delphi.evaluate_calibration("study.yaml")
    assert scored.calls == 0
    errors = {(each.benchmark, each.method): each.mae for each in scored.experts}
    assert errors == pytest.approx(
        {
            ("trial", "expert_A"): 0,
            ("trial", "expert_B"): 70,
            ("trial · twin", "expert_A"): 70,
            ("trial · twin", "expert_B"): 0,
        }
    )

    quantities[3]["known"] = 0.7
    project.study(quantities, SMALL | {"pool": "cooke"}, panels={"twin": {"size": 2}})
    assert set(project.stale()) == {"t0", "t1", "t2", "b"}


def test_a_panel_waits_for_its_own_people_and_has_its_own_questionnaire(project, server):
    header = "quantity,expert,low,estimate,high\n"
    project.write("staff.csv", header + "a,analyst-1,,,\n")
    project.write("books.csv", header + "b,auditor-1,,,\n")
    project.study(
        [question("a"), question("b", panel="finance"), question("c", panel="finance")],
        SMALL | {"humans": "staff.csv", "wait_for_humans": True},
        panels={"finance": {"humans": "books.csv"}},
    )
    project.run()

    def open_rows(**options):
        written = delphi.export("study.yaml", questionnaire=True, format="csv", **options)
        with written.path.open(encoding="utf-8-sig") as file:
            return [(row["quantity"], row["expert"]) for row in csv.DictReader(file)], written

    rows, first = open_rows()
    assert rows == [("a", "analyst-1")]
    assert "The panel finance waits" in first.warnings[-1]
    rows, second = open_rows(panel="finance")
    assert rows == [("b", "auditor-1"), ("c", "auditor-1")]
    assert first.path != second.path


def test_panels_share_a_reader_unless_one_has_its_own(project, server):
    project.write("reports/annual.md", "ACME, BOLT and CORE were all audited.")
    quantities = [question("ACME"), question("BOLT", panel="twin"), question("CORE", panel="own")]
    panels = {"twin": {"size": 1}, "own": {"reader": "openai:quick"}}
    project.study(quantities, SMALL, panels=panels, library="reports/")
    project.run()
    read = {c.model: sorted(c.tagged("question").values()) for c in server.calls if c.is_reader}
    assert read == {
        "stand-in": ["Will ACME happen?", "Will BOLT happen?"],
        "quick": ["Will CORE happen?"],
    }
    assert (project.result.calls, project.stale()) == (2 + 5, {})


def test_stress_asks_each_quantitys_own_panel(project, server):
    note = {"evidence": {"id": "note", "text": "Seen twice."}}
    quantities = [question("a", **note), question("b", panel="finance", **note)]
    project.study(
        quantities,
        SMALL | {"memory": "sequential"},
        panels={"finance": FINANCE["finance"] | {"memory": None}},
    )
    with pytest.raises(delphi.BadInput, match=r"panel\.memory: .* with --quantity"):
        delphi.stress("study.yaml")
    delphi.stress("study.yaml", quantities=["b"], replicates=2)
    assert asked(server) == [("books", "b")] * (2 * 2 * 3)
