"""Evaluations through the real engine, with stand-in models that read their prompts."""

import asyncio
import re
from statistics import fmean

import duckdb
import pytest
from prefect import flow

import scalable_delphi as delphi
from delphi_core.engine.options import RunOptions
from delphi_core.evaluation.answers import stored_run
from delphi_core.evaluation.experiments import plan_evaluation
from delphi_core.evaluation.request import EvaluationRequest
from delphi_core.store.access import read_warehouse
from delphi_flows.evaluate import evaluate
from delphi_flows.launch import elicit_studies
from tests.loopback import Failure, Reply, answer
from tests.project import MODEL, question

# Sorted by value, as the order that would give most away.
TRUTH = {
    "Alder": 0.113,
    "Birch": 0.187,
    "Cedar": 0.291,
    "Damson": 0.379,
    "Hazel": 0.463,
    "Larch": 0.571,
    "Maple": 0.659,
    "Rowan": 0.773,
}
KINDS = ("calibration", "sensitivity")
SMALL = {"model": MODEL, "experts": 1}
HUMANS = """quantity,question,group,expert,estimate
flood,Will it flood?,North,1,0.2
flood,,South,1,0.3
fire,Will it burn?,North,1,0.4
fire,,South,1,0.5
storm,Will it storm?,North,1,0.6
storm,,South,1,0.7
"""


@pytest.fixture
def depots(project):
    rows = [f"{name},{value},A depot in the {name} valley" for name, value in TRUTH.items()]
    return project.write("depots.csv", "\n".join(["subject,value,description", *rows]))


def experts(estimator, half_width=0.05):
    def respond(call):
        if call.is_mediator:
            return None
        middle = estimator(call)
        low, high = max(middle - half_width, 0), min(middle + half_width, 1)
        return answer(middle, low, high, cites=["table"] * ('id="table"' in call.user))

    return respond


def shown_values(call):
    return [float(value) for value in re.findall(r"^[\w ]+: (0\.\d+)$", call.user, re.MULTILINE)]


def target(call):
    return next((name for name in TRUTH if name in call.question), None)


def learner(call):
    return TRUTH[target(call)] + 0.01 if target(call) else fmean(shown_values(call))


def position_reader(call):
    """Takes the target's place among the descriptions, or the unused label, for its rank."""
    values = sorted(shown_values(call))
    if target(call):
        place = re.findall(r"^(\w+): A depot", call.user, re.MULTILINE).index(target(call))
    else:
        place = next(n for n, letter in enumerate("ABCDEFGH") if f"t {letter}:" not in call.user)
    return fmean(values[max(place - 1, 0) : place + 1])


def test_a_panel_that_uses_evidence_passes_and_sees_no_leak(project, server, depots):
    server.respond = experts(learner)
    calibration = delphi.evaluate_calibration(table=depots, **SMALL)
    assert (calibration.verdict, calibration.calls) == ("pass", 24)
    assert calibration.results[0].mae == pytest.approx(1)
    assert [score.method for score in calibration.rounds] == ["round_1", "round_2"]
    assert calibration.figure.read_bytes().startswith(b"\x89PNG")

    for call in server.calls:
        assert str(TRUTH[target(call)]) not in call.system + call.user
    server.calls.clear()
    options = ("--table", depots, "--model", MODEL, "--experts", 1, "--require-pass")
    done = project.invoke("evaluate", "sensitivity", *options)
    assert "Verdict: pass, possibly memorised" in done.stdout
    assert "24 calls" in done.stdout
    assert "Figure: figures/sensitivity-depots-chat-stand-in.png" in done.stdout
    left_out = set()
    for call in server.calls:
        assert not re.search("|".join([*TRUTH, "depot"]), call.system + call.user, re.IGNORECASE)
        if not call.is_mediator:
            (hidden,) = (value for value in TRUTH.values() if str(value) not in call.user)
            left_out.add(hidden)
    assert left_out == set(TRUTH.values())

    stored = project.rows(
        "SELECT evaluation, model, overall_verdict, value FROM evaluation_scores "
        "WHERE (method, metric, condition) = ('panel', 'mae', 'full') ORDER BY 1"
    )
    assert stored == [(kind, MODEL, "pass", pytest.approx(1)) for kind in KINDS]
    assert project.rows("SELECT count(*) FROM estimates") == [(0,)]
    assert delphi.check().success


@pytest.mark.parametrize(
    "estimator",
    [lambda call: 0.4, lambda call: 0.05 + int(call.key[:6], 16) % 900 / 1000, position_reader],
    ids=["constant", "random", "position reader"],
)
def test_a_panel_that_ignores_evidence_fails_both_verdicts(server, depots, estimator):
    server.respond = experts(estimator, half_width=0.5)
    # One run serves both verdicts, and the flow around it is tested above.
    plans = [plan_evaluation(EvaluationRequest(kind, table=str(depots), **SMALL)) for kind in KINDS]
    studies, warehouse = plans[1].studies, depots.with_name("warehouse.duckdb")
    results = elicit_studies(studies, RunOptions(warehouse))
    with read_warehouse(warehouse) as reading:
        runs = [stored_run(reading.db, *pair) for pair in zip(studies, results, strict=True)]
    calibration, sensitivity = (plan.score(runs) for plan in plans)
    assert (sensitivity.verdict, calibration.verdict) == ("fail", "fail")
    assert calibration.verdicts[0].reasons[0].status == "fail"
    if estimator is position_reader:
        panel, task_mean = calibration.results
        assert panel.mae > task_mean.mae


def test_seed_questions_are_paid_for_once_by_run_and_evaluation(project, server):
    server.respond = experts(lambda call: 0.25)
    panel = {"size": 1, "rounds": 1}
    first, second = question("a", known=0.271), question("b", known=0.5)
    project.study([first, question("other")], panel)
    project.run()
    project.study([first, question("other"), second], panel)
    result = delphi.evaluate_calibration("study.yaml", cutoff="2020-01-01")
    assert (result.calls, result.verdict) == (1, "too_little_data")
    assert result.results[0].mae == pytest.approx((2.1 + 25) / 2)
    assert project.stale() == {"b": "new quantity"}
    assert project.run()["b"].estimate == 0.25
    assert len(server.calls) == 3
    assert not any("0.271" in call.system + call.user for call in server.calls)

    with duckdb.connect("warehouse.duckdb") as db:
        db.execute(
            "UPDATE results SET estimate = 0.271 WHERE experiment = 'known' AND quantity = 'a'"
        )
    with pytest.raises(delphi.DelphiError, match="trial · known · a · result"):
        delphi.evaluate_calibration("study.yaml")
    assert project.rows("SELECT kind, verdict FROM analyses ORDER BY seq")[-1] == ("check", "fail")


def test_failed_questions_are_counted_and_no_answer_at_all_stops_the_flow(project, server):
    project.study([question("a", known=0.2), question("b", known=0.5)], {"size": 1, "rounds": 1})
    server.respond = lambda call: Failure(401)
    with pytest.raises(delphi.RunStopped) as stop:
        delphi.evaluate_calibration("study.yaml")
    assert stop.value.result is None
    server.respond = lambda call: Reply(ending="refused")
    with pytest.raises(delphi.DelphiError, match=r"a result for some question.*quorum"):
        delphi.evaluate_calibration("study.yaml")
    server.respond = lambda call: None if "Will a" in call.question else Reply(ending="refused")
    with pytest.raises(delphi.DelphiError, match="the verdict is too_little_data"):
        evaluate(study="study.yaml", require_pass=True)
    assert project.rows(
        "SELECT value, n FROM evaluation_scores WHERE (method, metric) = ('panel', 'failed')"
    ) == [(1, 1)]


def test_a_spent_budget_gives_no_verdict(project, server, depots):
    prices = {"input_price": 1, "output_price": 1}
    with pytest.raises(delphi.DelphiError, match="stopped after 0 calls"):
        delphi.evaluate_calibration(table=depots, model=MODEL, budget=0.001, **prices)
    assert project.rows("SELECT count(*) FROM evaluation_scores") == [(0,)]


def test_alignment_in_an_event_loop_and_personas_in_a_users_flow(project, server, prefect_api):
    table = project.write("humans.csv", HUMANS)
    said = {"Will it flood?": 0.22, "Will it burn?": 0.42, "Will it storm?": 0.62}
    server.respond = experts(lambda call: said[call.question] + 0.1 * ("Super" in call.role))

    async def in_a_notebook():
        return delphi.evaluate_alignment(table=table, **SMALL)

    alignment = asyncio.run(in_a_notebook())
    assert alignment.verdict == "pass"
    assert [pair.points for pair in alignment.mad] == pytest.approx([2, 8, 10])
    results = []
    flow(name="users")(lambda: results.append(delphi.evaluate_personas(table=table, **SMALL)))()
    (personas,) = results
    assert (personas.effect, personas.noise_floor) == pytest.approx((10, 0))
    assert personas.calls == 2 * alignment.calls == 18
    assert personas.frame().filter(metric="shift")["value"].item() == pytest.approx(10)


def test_baselines_need_no_model(folder):
    result = delphi.evaluate_calibration(benchmark="cybench", baselines_only=True, model="openai:x")
    assert (result.verdict, result.models, result.figure) == (None, (), None)
    assert result.results[0].mae == pytest.approx(12.125)


def test_known_values_in_different_units_have_no_baseline(folder):
    folder.study([question("a", known=0.2), question("b", unit="USD", known=5)])
    with pytest.raises(delphi.BadInput, match=r"--baselines-only: .* all in one unit"):
        delphi.evaluate_calibration("study.yaml", baselines_only=True)


def test_a_dry_run_counts_the_calls_and_stores_nothing(folder):
    prices = {"input_price": 1, "output_price": 2}
    found = delphi.evaluate_sensitivity(benchmark="cybergym", model=MODEL, dry_run=True, **prices)
    assert found.calls == 12 * 4 * 11
    assert found.cost_likely == pytest.approx((found.input_tokens + 2 * found.output_tokens) / 1e6)
    assert list(folder.root.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"benchmark": "cybench", "table": "t.csv"}, "give one of"),
        ({"benchmark": "cybrench"}, "Did you mean 'cybench'"),
        ({"model": "openai:gpt-5.1"}, "OPENAI_API_KEY"),
        ({"model": MODEL, "budget": 1}, "--input-price"),
        ({"input_price": 1}, "give both"),
        ({"cutoff": "soon"}, "--cutoff"),
        ({"personas": "lawyers"}, "--personas"),
        ({"figures": "file/figures"}, "is not a folder"),
    ],
)
def test_bad_input_is_refused_before_any_flow(folder, monkeypatch, options, cause):
    monkeypatch.setattr("delphi_flows.runtime.handover.connected", None)
    folder.write("file", "")
    with pytest.raises(delphi.BadInput, match=cause):
        delphi.evaluate_calibration(**options)
