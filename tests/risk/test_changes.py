"""`risk --since`, `--save-draws`, and what `verify` makes of stored risk runs."""

from datetime import UTC, datetime
from pathlib import Path

import polars
import pytest

import scalable_delphi as delphi
from delphi_core.audit.archive import StudyArchive
from delphi_core.risk.attribution import split_change
from delphi_core.risk.draws import draw
from delphi_core.risk.earlier_runs import what_changed
from delphi_core.risk.risk_result import Estimate
from delphi_core.risk.snapshot import read_snapshot, take_snapshot
from delphi_core.store.access import read_warehouse
from tests.audit.damage import in_both
from tests.loopback import answer
from tests.project import ROLES
from tests.risk.models import chance, lognormal, prepare, register

HITS = {"hit_{v}": "bernoulli(p_{v})", "loss": "sum(hit_{v} * cost_{v})"}
OLD = {"a": (0.1, 100), "b": (0.2, 1000), "gone": (0.5, 10)}


def stored_run(rows, formula="loss", **settings):
    inputs, quantities = register(**rows)
    settings = {"headline": "y", "draws": 4000, **settings}
    model, inputs = prepare(HITS | {"y": formula}, inputs, quantities, settings)
    medians = {name: experts["A"].distribution.quantile(0.5) for name, experts in inputs.items()}
    estimates = [Estimate(name, "panel", at, at, at, "", ()) for name, at in medians.items()]
    snapshot = take_snapshot(model, quantities, inputs, estimates, dict.fromkeys(inputs))
    return read_snapshot(snapshot.text), draw(model, inputs)


def changes(old, new, within_noise=()):
    before, after = old[1].means["y"].value, new[1].means["y"].value
    found = split_change(old[0], "y", before, *new, within_noise)
    assert sum(change.amount for change in found) == pytest.approx(after - before, abs=1e-9)
    return {(change.kind, *change.quantities): change.amount for change in found}


def test_each_cause_gets_what_it_adds():
    new = {"a": (0.3, 200), "b": (0.21, 1001), "new": (1e-7, 1e9)}
    found = changes(stored_run(OLD), stored_run(new, "loss + 7"), {"p_b", "cost_b"})
    assert found == pytest.approx(
        {
            ("row_removed", "p_gone", "cost_gone"): -5,
            ("model",): 7,
            ("estimate", "p_a"): 20,
            ("estimate", "cost_a"): 30,
            ("noise", "p_b", "cost_b"): 10.21,
            ("row_added", "p_new", "cost_new"): 100,
        }
    )


@pytest.mark.parametrize(
    "formula", ["min(loss, 500)", "loss > 0", "sum(sum_over(poisson(p_{v}), cost_{v}))"]
)
def test_any_headline_is_split_without_a_remainder(formula):
    rows = {"a": (chance(0.05, 0.1, 0.2), lognormal(100, 1)), "b": (0.3, 50)}
    old = stored_run(rows | {"gone": (0.5, 10)}, formula)
    new = stored_run(rows | {"b": (0.5, 60), "new": (0.2, 10)}, formula)
    assert [kind for kind, *_ in sorted(changes(old, new))] == [
        *("estimate", "estimate", "row_added", "row_removed")
    ]


@pytest.mark.parametrize(("averted", "moved"), [((0, 1e9), "p_c"), ((1e-6, 10), "cost_c")])
def test_a_capped_catastrophe_that_is_averted_is_the_cause(averted, moved):
    old, new = (stored_run(OLD | {"c": c}, "min(loss, 1e10)") for c in ((1e-6, 1e9), averted))
    assert changes(old, new)["estimate", moved] == pytest.approx(-1000, rel=0.15)


def test_rows_that_cannot_be_valued_apart_are_not_called_sampling_error():
    old, new = (stored_run(rows, "loss / sum(p_{v})") for rows in ({"a": (1, 5)}, {"b": (1, 9)}))
    assert changes(old, new) == {("model",): 4}


def test_nothing_changed_or_only_the_seed():
    rows = {"a": (0.1, lognormal(100, 1))}
    assert changes(stored_run(rows), stored_run(rows)) == {}
    assert list(changes(stored_run(rows), stored_run(rows, seed=1))) == [("sampling",)]


def test_moves_that_are_valid_only_together_share_a_line():
    formula = "sqrt(cost_b - cost_a)"
    old, new = (stored_run({"a": (0, a), "b": (0, b)}, formula) for a, b in ((1, 2), (7, 16)))
    assert changes(old, new) == {("estimate", "cost_a", "cost_b"): 2}


def write_study(project, rows="id,cost\nV1,1000\nV2,500\nV3,100\n", **keys):
    project.write("register.csv", rows)
    each = {"for_each": "register.csv"}
    quantities = [
        {"id": "p_{id}", "question": "Will {id} fail?", **each},
        {"id": "cost_{id}", "unit": "USD", "given": "{cost}", **each},
    ]
    risk = {
        "draws": 2000,
        "outputs": {"hit_{id}": "bernoulli(p_{id})", "loss": "sum(hit_{id} * cost_{id})"},
        "decision": {"options": {"loss": "loss", "cap": "50 + min(loss, 600)"}},
        "headline": {"output": "loss", "unit": "USD"},
        "appetite": {"loss": 1200, "chance": "1%"},
    }
    project.study(quantities, {"rounds": 1}, risk=risk, **keys)


def panel_saying(**middles):
    def respond(call):
        middle = next(value for row, value in middles.items() if row in call.question)
        return answer(middle * (0.9 + 0.05 * ROLES.index(call.role)))

    return respond


def test_an_edited_cell_is_named_with_its_row_and_values(folder):
    risk = {"outputs": {"loss": "sum(p_{id} * {Spend})"}, "headline": "loss", "draws": 1000}
    folder.study([{"id": "p_{id}", "for_each": "register.csv", "given": 0.5}], risk=risk)
    folder.write("register.csv", "id,Spend\nV1,100\nV2,10\n")
    delphi.risk("study.yaml")
    folder.write("register.csv", "id,Spend\nV1,100\nV2,30\n")
    [change] = delphi.risk("study.yaml", since=datetime.now(UTC).isoformat()).changes
    assert change.cause == "the risk model changed: spend in the row of p_V2, from 10 to 30"
    assert change.amount == pytest.approx(10)


def test_a_quarter_later_and_the_audit_of_both_runs(project, server):
    server.respond = panel_saying(V1=0.1, V2=0.1, V3=0.1)
    write_study(project)
    project.run()
    with pytest.raises(delphi.BadInput, match="no risk run before 2020-01-01"):
        delphi.risk("study.yaml", since="2020-01-01")
    first = delphi.risk("study.yaml", save_draws="draws.parquet")
    saved = polars.read_parquet("draws.parquet")
    assert (saved.columns, len(saved)) == (["loss", "option loss", "cap"], 2000)
    assert saved["loss"].top_k(100).mean() == pytest.approx(first.headline.tail_mean)

    server.respond = panel_saying(V1=0.5, V2=0.101, V3=0.1)
    override = (
        "quantity,low,estimate,high,by,reason,expires\np_V3,0.2,0.3,0.4,Owner,audit,2999-01-01"
    )
    project.write("overrides.csv", override)
    write_study(project, context="A quarter later.", overrides="overrides.csv")
    project.run()
    printed = project.invoke("risk", "study.yaml", "--since", datetime.now(UTC).isoformat()).stdout
    for words in (
        "outside appetite",
        "p_V1 moved from 0.1 to 0.5",
        "1 estimate moved within noise",
    ):
        assert words in printed
    third = delphi.risk("study.yaml")
    with read_warehouse(Path("warehouse.duckdb")) as reading:
        record = StudyArchive(reading.db, "trial")
        none, asked, computed = (what_changed(record, run) for run in record.analyses)
    assert (none, asked, third.changes) == (None, computed, ())
    assert [change.kind for change in asked.changes] == ["estimate", "override", "noise"]
    moved = third.headline.mean - first.headline.mean
    assert sum(change.amount for change in asked.changes) == pytest.approx(moved)
    assert project.rows("SELECT DISTINCT name FROM risk_outputs") == [("loss",)]

    found = delphi.verify("study.yaml")
    assert (found.ok, found.checked["risk_runs"], found.warnings) == (True, 3, ())
    in_both(
        """UPDATE analyses SET document = replace(document, '"met": false', '"met": true')
        WHERE seq = 3""",
        """UPDATE analyses SET document = replace(document, '"noise"', '"model"') WHERE seq = 2""",
    )
    assert [each.problem for each in delphi.verify("study.yaml").differences] == [
        'changes[3].kind is "model", but should be "noise"',
        "appetite[1].met is true, but should be false",
        "appetite[2].met is true, but should be false",
    ]
    in_both("UPDATE texts SET text = replace(text, '600', '700') WHERE text LIKE '{\"section\"%'")
    assert all("was changed" in each.problem for each in delphi.verify("study.yaml").differences)


def test_a_tree_is_recomputed_after_its_file_is_gone(folder):
    event = '<define-basic-event name="x"><float value="0.1"/></define-basic-event>'
    gate = '<define-gate name="top"><or><event name="x"/><event name="y"/></or></define-gate>'
    tree = f'<opsa-mef><define-fault-tree name="é">{gate}{event}</define-fault-tree></opsa-mef>'
    file = folder.write("tree.xml", tree.encode("utf-16"))
    folder.study([{"id": "y", "given": 0.2}], risk={"fault_tree": "tree.xml", "draws": 1000})
    delphi.risk("study.yaml")
    file.unlink()
    found = delphi.verify("trial")
    assert (found.differences, found.checked["risk_runs"]) == ((), 1)
