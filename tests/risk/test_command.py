"""`delphi risk` over a study's stored results."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

import scalable_delphi as delphi
from delphi_cli.risk import risk
from delphi_cli.stress import stress
from delphi_core.providers.model import SMALL_MODEL_WARNING, Model
from delphi_core.risk.risk_case import file_case, study_case
from delphi_core.study.loader import load_study
from tests.loopback import answer
from tests.project import MODEL, ROLES, prefect_post, question
from tests.reference import reference

PANEL = {"size": 2, "rounds": 1}
COST = {"id": "cost", "unit": "USD", "given": 1000}
RISK = {"draws": 20_000, "outputs": {"loss": "a * cost"}}
OVERRIDE = "quantity,low,estimate,high,by,reason,expires\na,0.79,0.8,0.81,Owner,audit,{}\n"


def near(value):
    return answer(value, value - 0.001, value + 0.001)


def solved():
    """What the flow would give for study.yaml, without the second that a flow run takes."""
    study = load_study("study.yaml")
    return study_case(study, Path("warehouse.duckdb")).solve()


def outputs(result):
    return {output.name: output for output in result.outputs}


def test_weighted_experts_reach_the_output_and_the_warehouse(project, server, prefect_api):
    server.respond = lambda call: near(0.1 if call.role == ROLES[0] else 0.5)
    project.study([question("a"), COST], PANEL | {"weights": [3, 1]}, risk=RISK)
    project.run()
    result = delphi.risk("study.yaml")

    loss = outputs(result)["loss"]
    assert loss.mean == pytest.approx(200, abs=4 * loss.mc_error)
    assert (loss.p50, loss.p95) == pytest.approx((100, 500), abs=2)
    assert (loss.label, len(server.calls)) == ("uncertainty in the expected value", 2)
    assert result.frame()["mean"].to_list() == [loss.mean]
    ((mean, inputs),) = project.rows("SELECT mean, inputs FROM risk_outputs")
    assert project.rows("SELECT label, mc_error FROM risk_outputs") == [(loss.label, loss.mc_error)]
    (used,) = project.rows("SELECT result_id, fingerprint FROM results WHERE quantity = 'a'")
    assert (mean, tuple(json.loads(inputs)["a"].values())) == (loss.mean, used)
    ((run,),) = project.rows("SELECT flow_run_id FROM analyses")
    chosen = {"flow_run_id": {"any_": [run]}}
    (artifact,) = prefect_post(prefect_api, "/artifacts/filter", artifacts=chosen)
    assert json.loads(artifact["data"])[0]["output"] == "loss"


def test_only_the_models_own_missing_or_stale_inputs_are_refused(project):
    def write(text):
        asked = [question("a", evidence=[{"id": "memo", "text": text}]), question("b"), COST]
        project.study(asked, PANEL, risk=RISK)

    write("old")
    with pytest.raises(delphi.BadInput, match=r"study.yaml.*\n  a is missing$"):
        delphi.risk("study.yaml")
    project.run()
    with pytest.raises(delphi.BadInput, match="a is stale: a model or its endpoint changed"):
        delphi.risk("study.yaml", model="chat:another")
    write("new")
    with pytest.raises(delphi.BadInput, match=r"\n  a is stale: evidence changed: memo$"):
        delphi.risk("study.yaml")
    assert project.rows("SELECT * FROM analyses") == []


def test_an_override_is_used_until_it_expires_and_flags_are_carried(project, server, monkeypatch):
    monkeypatch.setattr(Model, "is_small", True)
    server.respond = lambda _: near(0.2)
    panel = PANEL | {"model": "chat:smollm", "pool": "median"}
    project.study([question("a"), COST], panel, risk=RISK)
    project.run()
    project.study([question("a"), COST], panel, risk=RISK, overrides="overrides.csv")

    project.write("overrides.csv", OVERRIDE.format("2999-01-01"))
    held = solved()
    assert held.outputs[0].mean == pytest.approx(800, abs=1)
    assert [each.source for each in held.estimates] == ["override", "given"]
    assert held.estimates[0].warnings == ("Overridden by Owner until 2999-01-01: audit",)
    assert held.warnings == ()

    project.write("overrides.csv", OVERRIDE.format("2001-01-01"))
    expired = solved()
    assert expired.outputs[0].mean == pytest.approx(200, abs=1)
    assert "expired" in expired.estimates[0].warnings[-1]
    assert "median pool, but the draws use the linear pool" in expired.warnings[0]
    assert expired.warnings[1] == SMALL_MODEL_WARNING


def test_equal_answers_give_an_uplift_of_exactly_one(project, server):
    def respond(call):
        value = 0.1 if call.role == ROLES[0] else 0.3
        return answer(value) if "doubled" not in call.question else answer(2 * value)

    server.respond = respond
    followers = [question(name, relative_to="a") for name in ("equal", "doubled")]
    ratios = {"none": "equal / a", "some": "doubled / a", "unlinked": "apart / a"}
    project.study([question("a"), *followers, question("apart")], PANEL, risk={"outputs": ratios})
    project.run()
    found = outputs(solved())
    assert (found["none"].p05, found["none"].mean, found["none"].p99) == (1, 1, 1)
    assert found["some"].p05 > 1
    assert found["unlinked"].p05 < 0.5 < 2 < found["unlinked"].p95


def test_given_values_need_no_run_or_key_in_a_loop_or_a_flow(folder, prefect_api):
    from prefect import flow

    rate = {"id": "rate", "unit": "per year", "given": 2}
    model = {"outputs": {"loss": "sum_over(poisson(rate), cost)"}}
    folder.study([rate, COST], {"model": "openai:gpt-6.2-sol"}, risk=model)

    async def notebook():
        return delphi.risk("study.yaml")

    in_loop = asyncio.run(notebook())
    in_flow = flow(lambda: delphi.risk("study.yaml"), name="own")()
    assert in_loop == in_flow
    assert (in_loop.outputs[0].mean, in_loop.outputs[0].p95) == pytest.approx((2000, 5000), 0.01)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (None, {}, "study.yaml, risk: the study has no such section"),
        ({"y": "a * cots"}, {}, r"study.yaml, risk.outputs.y: .*Did you mean 'cost'"),
        ({"y": "bernoulli(cost)"}, {}, "study.yaml, risk.outputs.y: "),
        ({"y": "log(spread)"}, {}, "study.yaml, risk.outputs.y: .*finite"),
        ({"y": "cost"}, {"observe": ["a=b"]}, "only a Bayesian network"),
        ({"y": "cost"}, {"figures": "study.yaml/plots"}, "--figures"),
    ],
)
def test_bad_input_is_refused_before_prefect(folder, monkeypatch, model, options, cause):
    monkeypatch.setitem(sys.modules, "delphi_flows.risk", None)
    spread = {"id": "spread", "unit": "USD", "given": {"low": -1, "estimate": 1, "high": 3}}
    folder.study([question("a"), COST, spread], risk=model and {"outputs": model})
    with pytest.raises(delphi.BadInput, match=cause):
        delphi.risk("study.yaml", **options)
    assert [path.name for path in folder.root.iterdir()] == ["study.yaml"]


def test_a_network_alone_takes_observations():
    pytest.importorskip("pgmpy")
    result = file_case([reference("bayesnets") / "asia.bif"], ["smoke=yes"], None).solve()
    assert outputs(result)["lung=yes"].mean == pytest.approx(0.1)


def test_a_tree_alone_is_exact(folder, capsys):
    events = "".join(
        f'<define-basic-event name="{name}"><float value="{value}"/></define-basic-event>'
        for name, value in (("x", 0.1), ("y", 0.2))
    )
    gate = '<define-gate name="top"><or><event name="x"/><event name="y"/></or></define-gate>'
    tree = f'<opsa-mef><define-fault-tree name="t">{gate}{events}</define-fault-tree></opsa-mef>'
    risk([folder.write("tree.xml", tree)], as_json=True)
    (top,) = json.loads(capsys.readouterr().out)["outputs"]
    assert [top[key] for key in ("mean", "p05", "p50", "p95")] == pytest.approx([0.28] * 4)
    assert top["name"] == "top"


@pytest.mark.parametrize(
    ("example", "scenario", "output", "heading"),
    [
        ("ransomware", "no_mfa", "annual_loss", "all inputs (EVPI)"),
        ("pump-station", "raised_switchgear", "station_fails", "Fussell-Vesely"),
    ],
)
def test_an_example_goes_from_init_to_stress(project, capsys, example, scenario, output, heading):
    study = delphi.init(example=example)
    text = study.read_text().replace("panel:\n  personas: security\n", "")
    text = text.replace("\nrisk:\n", "\nrisk:\n  draws: 5,000\n")
    study.write_text(f"{text}panel: {{size: 1, rounds: 1, model: '{MODEL}'}}\n")
    assert delphi.run(study).ok

    risk([study], figures=Path("plots") if example == "pump-station" else None)
    printed = capsys.readouterr().out
    assert output in printed
    assert heading in printed
    assert "uncertainty in the expected value" in printed
    if example == "pump-station":
        assert Path("plots/pump-station-ranking-station_fails.png").stat().st_size > 5000

    stress(study, scenarios=[scenario], replicates=2)
    shifts = capsys.readouterr().out.partition("effects on the risk outputs")[2]
    assert output in shifts
