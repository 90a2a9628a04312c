"""`delphi stress` on the engine, against the stand-in server."""

import asyncio
import json
import random
import sys

import pytest
from typer import Exit

import scalable_delphi as delphi
from delphi_cli.stress import stress as stress_command
from tests.loopback import Failure, Reply, answer
from tests.project import MODEL, ROLES, question

ALONE = {"size": 1, "rounds": 1}
SAFER = {"name": "safer", "quantities": ["a"], "assume": "It is locked.", "expect": "lower"}
RISK = {"draws": 2000, "outputs": {"loss": "100 * a * b"}}


def items(names):
    return [{"id": name, "text": f"Finding {name}."} for name in names]


def noisy(level):
    """Answers `level(call)`, with seeded noise and a narrow interval."""
    generator = random.Random(0)

    def respond(call):
        if call.is_mediator:
            return None
        value = level(call) + generator.uniform(-0.01, 0.01)
        return answer(value, value - 0.001, value + 0.001)

    return respond


def effects(result, quantity="a"):
    return {each.change: each for each in result.effects if each.quantity == quantity}


def test_one_item_of_five_is_found_and_paid_for_once(project, server):
    server.respond = noisy(lambda call: 0.4 if "Finding x." in call.user else 0.2)
    project.study([question("a", evidence=items("vwxyz"))], ALONE)
    project.run()
    before = project.rows("SELECT * FROM estimates")

    # One call at a time, so that each run draws the same noise every time.
    result = delphi.stress("study.yaml", concurrency=1)
    found = {name: each.shift for name, each in effects(result).items() if each.load_bearing}
    assert found == pytest.approx({"without:x": -0.2, "without_evidence": -0.2}, abs=0.02)
    assert effects(result)["without:v"].verdict == "no detectable effect"
    assert 0 < effects(result)["without:v"].detectable < 0.05
    assert (result.calls, result.frame()["load_bearing"].sum()) == (21, 2)
    assert project.rows("SELECT * FROM estimates") == before
    assert project.stale() == {}
    stored = project.rows("SELECT change FROM stress_effects WHERE load_bearing ORDER BY 1")
    assert stored == [("without:x",), ("without_evidence",)]

    again = project.json("stress", "study.yaml", "--figures", "plots")
    assert [each["shift"] for each in again["effects"]] == [each.shift for each in result.effects]
    assert (again["calls"], len(server.calls)) == (0, 22)
    assert (project.root / again["figures"][0]).read_bytes().startswith(b"\x89PNG")


def test_a_wrong_direction_and_its_effect_on_the_loss(project, server):
    server.respond = noisy(lambda call: 0.5 if "locked" in call.user else 0.2)
    project.write(
        "o.csv",
        "quantity,low,estimate,high,by,reason,expires\n"
        "a,0.89,0.9,0.91,Owner,audit,2999-01-01\nb,0.49,0.5,0.51,Owner,audit,2999-01-01\n",
    )
    quantities = [question("a"), question("b")]
    project.study(quantities, ALONE, scenarios=[SAFER], risk=RISK, overrides="o.csv")

    early = delphi.stress("study.yaml")
    (effect,) = early.effects
    assert (effect.verdict, effect.wrong_direction) == ("wrong direction", True)
    assert project.rows(
        "SELECT verdict, wrong_direction, p_value, detectable FROM stress_effects"
    ) == [("wrong direction", True, effect.p_value, effect.detectable)]
    assert early.risk_shifts == ()
    assert "Overrides are ignored" in early.warnings[0]
    assert "no current estimate of b." in early.warnings[1]
    assert project.rows("SELECT * FROM estimates") == []

    project.run()
    later = delphi.stress("study.yaml")
    (shift,) = later.risk_shifts
    assert later.calls == 0
    # The scenario's own input comes from the panel; the other one from its override.
    expected = (50 * effect.baseline, 50 * effect.shift)
    assert (shift.baseline, shift.shift) == pytest.approx(expected, rel=0.01)


def test_the_dry_run_counts_the_calls_and_a_part_is_reused_by_the_whole(project, server):
    asked = [question("a", evidence=items("x")), question("up", relative_to="a")]
    drop = {"name": "drop", "quantities": ["a"], "remove": ["x"]}
    project.study(asked, ALONE | {"rounds": 2}, scenarios=[drop, SAFER])

    def stress(**options):
        return delphi.stress("study.yaml", replicates=2, **options)

    whole, chosen = stress(dry_run=True), {"scenarios": ["drop"], "quantities": ["up"]}
    assert (whole.calls, stress(dry_run=True, **chosen).calls, server.calls) == (36, 24, [])
    part = stress(**chosen)
    assert [(each.quantity, each.change) for each in part.effects] == [("up", "scenario:drop")]
    assert (len(server.calls), stress(dry_run=True).calls) == (24, 12)
    assert stress().calls == 12
    assert len(server.calls) == whole.calls


def test_a_follower_alone_needs_and_is_shown_the_studys_own_baseline(project, server):
    server.respond = lambda _: answer(0.123)
    project.study([question("a"), question("up", relative_to="a", evidence=items("x"))], ALONE)
    with pytest.raises(delphi.BadInput, match="up: it follows a, which has no current result"):
        delphi.stress("study.yaml")
    project.run()
    server.calls.clear()
    result = delphi.stress("study.yaml", replicates=2)
    assert [("up" in call.question, "0.123" in call.user) for call in server.calls] == [(1, 1)] * 4
    assert {each.verdict for each in result.effects} == {"noise not measurable"}


def test_cookes_weights_are_held_at_the_studys_own(project, server):
    def respond(call):
        if "seed" in call.question:
            return answer(0.3) if call.role == ROLES[0] else answer(0.9, 0.89, 0.91)
        return answer(0.2 if call.role == ROLES[0] else 0.8)

    server.respond = respond
    seeds = [question(f"seed{n}", known=value) for n, value in enumerate((0.25, 0.35, 0.28))]
    project.study(
        [*seeds, question("a", evidence=items("x"))], ALONE | {"size": 2, "pool": "cooke"}
    )
    with pytest.raises(delphi.BadInput, match="a: it has no weights yet"):
        delphi.stress("study.yaml")
    own = project.run()["a"].estimate
    assert own < 0.25
    assert delphi.stress("study.yaml", replicates=2).effects[0].baseline == pytest.approx(own)


def test_a_budget_stop_gives_no_half_verdict_and_is_resumed(project, server, capsys):
    level = noisy(lambda call: 0.4 if "Finding" in call.user else 0.2)
    server.respond = lambda call: Reply(json.dumps(level(call)), usage=(100, 0, 100))
    project.study(
        [question(name, evidence=items("x")) for name in "ab"],
        ALONE | {"max_tokens": 100},
        models={MODEL: {"input_price": 0, "output_price": 10_000}},
    )
    # A call costs $1, so this pays for a's six runs and five of b's.
    cut = delphi.stress("study.yaml", budget=11.5, concurrency=1)
    assert (cut.ok, cut.calls, cut.cost_usd) == (False, 11, pytest.approx(11))
    assert effects(cut)["without:x"].load_bearing
    unfinished = effects(cut, "b")["without:x"]
    assert unfinished.verdict == "not finished"
    assert (unfinished.shift, unfinished.load_bearing) == (None, None)

    with pytest.raises(Exit) as ending:
        stress_command(project.root / "study.yaml", budget=0)
    assert ending.value.exit_code == 1
    assert "1 panel run to go" in capsys.readouterr().err
    assert project.rows("SELECT * FROM stress_effects") == []

    rest = delphi.stress("study.yaml")
    assert (rest.ok, len(server.calls)) == (True, 12)
    assert effects(rest, "b")["without:x"].load_bearing


def test_an_arm_that_fails_has_no_result_and_a_bad_key_stops_all(project, server):
    project.study([question("a", evidence=items("x"))], ALONE)
    server.respond = lambda _: Failure(401)
    with pytest.raises(delphi.RunStopped):
        delphi.stress("study.yaml", replicates=2)
    server.respond = lambda call: None if "Finding" in call.user else Reply(ending="refused")
    result = delphi.stress("study.yaml", replicates=2)
    assert {each.verdict for each in result.effects} == {"no result"}
    assert [(f.experiment, f.run) for f in result.failures] == [
        ("stress/without:x", 1),
        ("stress/without:x", 2),
    ]


def test_it_works_in_a_running_loop_and_in_a_users_flow(project, prefect_api):
    from prefect import flow
    from prefect.logging.handlers import APILogWorker

    project.study([question("a", evidence=items("x"))], ALONE)

    async def notebook():
        return delphi.stress("study.yaml", replicates=2)

    @flow
    async def own():
        return delphi.stress("study.yaml", replicates=3)

    assert (asyncio.run(notebook()).calls, asyncio.run(own()).calls) == (4, 2)
    APILogWorker.drain_all()


@pytest.mark.parametrize(
    ("keys", "options", "cause"),
    [
        ({}, {"quantities": ["aa"]}, "--quantity.*Did you mean 'a'"),
        ({}, {"scenarios": ["safe"]}, "--scenario.*Did you mean 'safer'"),
        ({}, {"replicates": 1}, "--replicates"),
        ({}, {"budget": 5}, "a budget needs the price"),
        ({"risk": RISK}, {}, "study.yaml, risk.outputs.loss: there is no quantity"),
    ],
)
def test_bad_input_is_refused_before_prefect(folder, server, monkeypatch, keys, options, cause):
    monkeypatch.setitem(sys.modules, "delphi_flows.stress", None)
    folder.study(scenarios=[SAFER], **keys)
    with pytest.raises(delphi.BadInput, match=cause):
        delphi.stress("study.yaml", **options)
    assert server.calls == []
