import re
from dataclasses import replace
from pathlib import Path

import pytest

import scalable_delphi as delphi
from delphi_core.engine.options import RunOptions
from delphi_core.study.loader import load_study
from delphi_flows.launch import elicit_studies
from tests.audit.damage import in_both, in_journal, in_warehouse
from tests.audit.recorded import recording
from tests.loopback import SUMMARY, Reply, answer
from tests.project import ROLES, question

PEOPLE = "quantity,expert,round,p10,p50,p90\na,analyst-1,1,0.1,0.3,0.5\na,analyst-1,2,0.1,{},0.5\n"
OVERRIDES = "quantity,estimate,by,reason,expires\nb,0.75,risk owner,Audit finding,2999-01-01\n"


def respond(call):
    if call.is_mediator:
        return SUMMARY
    if call.role == ROLES[2] and "Will b " in call.question:
        return Reply(ending="refused")
    if call.role == ROLES[1] and "attempt" not in call.user.lower() and call.round == 1:
        return answer(25)
    return answer(0.125 * (1 + ROLES.index(call.role)))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A record with a re-ask, a refusal, a person, weights, an override and an experiment."""
    with recording(tmp_path_factory, respond) as project:
        project.write("overrides.csv", OVERRIDES)
        quantities = [
            question("a", evidence=[{"id": "mfa", "text": "MFA covers 60%."}]),
            question("b"),
            {"id": "c", "unit": "days", "given": {"min": 1, "mode": 2, "max": 9}},
        ]
        panel = {"size": 3, "weights": [2, 1, 1], "humans": "people.csv", "human_share": 0.25}
        for median, pool in [(0.2, "median"), (0.4, "mean")]:
            project.write("people.csv", PEOPLE.format(median))
            project.study(quantities, panel | {"pool": pool}, overrides="overrides.csv")
            assert project.run()["a"].n_experts == 4
        study = load_study("study.yaml")
        arm = replace(study, experiment="arm", quantities=study.quantities[:1], replicate=0)
        elicit_studies([arm], RunOptions(Path("warehouse.duckdb")))
    return project.root


def findings(*, of_the_warehouse=False):
    verification = delphi.verify("study.yaml")
    assert not verification.ok
    return "\n".join(
        f"{d.subject}: {d.place}: {d.problem}"
        for d in verification.differences
        if (d.subject == "warehouse") == of_the_warehouse
    )


def test_an_untouched_record_verifies(record):
    found = delphi.verify("study.yaml")
    assert (found.ok, found.differences, found.warnings) == (True, (), ())
    assert found.checked["results"] == record.rows("SELECT count(*) FROM results")[0][0] == 6
    assert found.checked["replies"] == record.rows("SELECT count(*) FROM replies")[0][0]


def test_a_misfit_may_differ_in_its_last_digits_as_on_another_machine(record):
    path = "'$[0].misfit'"
    raised = f"UPDATE results SET fits = json_replace(fits, {path}, (fits ->> {path}) + {{}})"
    in_journal(raised.format(9e-6))
    assert findings() == ""
    in_journal(raised.format(2e-6))
    assert "fits[1].misfit is" in findings()


def swap(table, column, old, new, where="true"):
    return (
        f"UPDATE {table} SET {column} = replace({column}, '{old}', '{new}') "
        f"WHERE {column} LIKE '%{old}%' AND {where}"
    )


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ([swap("replies", "text", "0.125", "0.126")], "reply: a · round 2 · expert A"),
        (
            [swap("replies", "text", "0.125", "0.126"), swap("replies", "estimate", 0.125, 0.126)],
            r"result: arm · a .*: estimate is",
        ),
        ([swap("replies", "rationale", "points", "leans")], "reply: .*rationale is"),
        ([swap("replies", "text", "agreements", "x")], 'mediator .*: status is "valid"'),
        ([swap("replies", "text", "thin", "x", "copied_from IS NULL")], "the reply that it copies"),
        (["UPDATE replies SET status = 'invalid' WHERE seat = 'A'"], 'should be "valid"'),
        ([swap("replies", "model", "stand-in", "better")], "model is"),
        (["DELETE FROM replies WHERE seat = 'A' AND round = 2"], "round 2: seats is"),
        (["DELETE FROM closings WHERE round = 1"], "round 1 has no closing"),
        (["DELETE FROM elicitations WHERE quantity = 'b'"], "result: b .* cannot be recomputed"),
        ([swap("closings", "people", "0.4", "0.45")], r"result: a .*members\[4\].values"),
        ([swap("texts", "text", "60%", "90%")], "text: evidence mfa .* does not have its hash"),
        (["DELETE FROM texts WHERE text LIKE 'You are the med%'"], "a prompt for .* is missing"),
        ([swap("elicitations", "inputs", "Will a", "Can a")], "inputs do not have their stored"),
        (["UPDATE elicitations SET fingerprint = 'f'"], "its id does not follow"),
        (["UPDATE results SET p95 = p95 * 1.000001 WHERE pool = 'median'"], "p95 is"),
        (["UPDATE results SET ci_low = 0.25 WHERE pool = 'mean'"], "should be null"),
        ([swap("results", "members", '"weight": 2.0', '"weight": 3.0')], "weight is 3.0"),
        ([swap("results", "pool", "median", "mean")], 'pool is "mean"'),
        ([swap("results", "fits", "beta", "gamma")], r"fits\[\d+\].family"),
        ([swap("results", "diagnostics", "false", "true")], "diagnostics.collapsed"),
        ([swap("results", "given", "9.0", "8.0")], "result: c .*: fingerprint is"),
        (["UPDATE results SET estimate = 2 WHERE quantity = 'c'"], "result: c .*: estimate is 2"),
        ([swap("results", "override", "0.75", "0.5")], "override.estimate is 0.5"),
        ([swap("results", c, "0.75", "0.5") for c in ("override", "basis")], "that was signed"),
        ([swap("results", c, "holds", "expired") for c in ("override", "basis")], "status is"),
    ],
)
def test_an_edited_journal_is_named_without_help_from_the_warehouse(record, statements, expected):
    in_journal(*statements)
    assert re.search(expected, findings())


@pytest.mark.parametrize(
    ("edit", "statement", "expected"),
    [
        (in_warehouse, "UPDATE results SET estimate = 0.5 WHERE seq = 2", "row 2: estimate is 0.5"),
        (in_warehouse, swap("texts", "text", "60%", "90%"), "warehouse: texts, row"),
        (in_warehouse, "DELETE FROM replies WHERE seq = 3", "row that the warehouse lacks"),
        (in_warehouse, "INSERT INTO results FROM results LIMIT 1", "row that the journal lacks"),
        (in_warehouse, "CREATE OR REPLACE VIEW latest_estimates AS FROM estimates", "redefined"),
        (in_warehouse, "CREATE MACRO now() AS TIMESTAMPTZ '2000-01-01'", "macro now: it replaces"),
        (in_journal, "DELETE FROM results WHERE seq = 6", "row that the journal lacks"),
        (in_journal, "UPDATE replies SET input_tokens = 1", "input_tokens is"),
    ],
)
def test_the_two_stores_must_agree(record, edit, statement, expected):
    edit(statement)
    assert expected in findings(of_the_warehouse=True)


def test_the_command_fails_on_a_warehouse_that_came_alone(record):
    in_both("UPDATE results SET estimate = 0.5 WHERE quantity = 'b'")
    Path("warehouse.journal.sqlite").unlink()
    failed = record.invoke("verify", "trial", expect=1)
    assert "estimate is 0.5, but should be" in failed.stdout
    assert "verified alone" in failed.stderr


def test_cookes_weights_are_earned_again_from_the_known_values(project):
    seeds = [question(f"s{n}", known=0.1 + n / 10) for n in range(3)]
    panel = {"size": 3, "rounds": 1, "pool": "cooke", "cooke": {"weights": "item"}}
    project.study([*seeds, question("a")], panel)
    project.run()
    found = delphi.verify("trial")
    assert (found.ok, found.warnings) == (True, ())
    assert "weighted panel, leave-one-out" in delphi.report("trial").path.read_text("utf-8")

    in_journal("UPDATE results SET members = json_set(members, '$[0].weight', 0.123)")
    Path("warehouse.duckdb").unlink()
    Path("study.yaml").unlink()
    assert "members[1].weight is 0.123" in str(delphi.verify("trial").differences)
