import asyncio
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scalable_delphi as delphi
from delphi_core.engine.budget import Budget, Outlook, OverBudget
from tests.loopback import DROP, Failure, Reply, answer, usual
from tests.project import MODEL, ROLES, question

PRICED = {MODEL: {"input_price": 1, "output_price": 10}}
PANEL = {"size": 2, "max_tokens": 200}
SIX = [question(f"q{number}") for number in range(6)]


def spent(project):
    return project.rows("SELECT coalesce(sum(cost_usd), 0) FROM calls")[0][0]


def fills_its_cap(call):
    return Reply(
        json.dumps(usual(call)), usage=(len(call.system + call.user) // 4, 0, call.max_tokens)
    )


def test_a_dry_run_counts_what_is_still_to_do_and_stores_nothing(project, server):
    project.study([*SIX[:2], question("up", relative_to="q0")], PANEL, models=PRICED)
    forecast = delphi.run("study.yaml", dry_run=True)
    assert [path.name for path in project.root.iterdir()] == ["study.yaml"]
    project.run()
    assert forecast.calls == len(server.calls) == 15
    assert forecast.cost_low < project.result.cost_usd == pytest.approx(spent(project))
    assert project.result.cost_usd < forecast.cost_high
    assert delphi.run("study.yaml", dry_run=True).calls == 0

    server.respond = lambda call: Failure(400) if call.is_mediator else None
    project.study(SIX[:3], PANEL, models=PRICED)
    project.run()
    assert delphi.run("study.yaml", dry_run=True).calls == 3


def test_an_unknown_price_is_null_and_refuses_a_budget(project, server):
    project.study(panel=PANEL)
    assert delphi.run("study.yaml", dry_run=True).cost_high is None
    with pytest.raises(delphi.BadInput, match=r"budget needs the price of chat:stand-in.*models:"):
        project.run(budget=100)
    assert not server.calls
    project.run()
    assert project.result.cost_usd is None
    assert project.rows("SELECT DISTINCT cost_usd, input_tokens > 0 FROM calls") == [(None, True)]


@pytest.mark.parametrize("cut_off", [0, 2])
def test_a_budget_is_never_exceeded_and_finishes_what_it_starts(project, server, cut_off):
    def respond(call):
        reply = fills_its_cap(call)
        return Reply("{", "truncated", reply.usage) if call.max_tokens < 200 * 2**cut_off else reply

    server.respond = respond
    project.study(SIX, PANEL, models=PRICED)
    budget = (1.2 if cut_off else 0.25) * delphi.run("study.yaml", dry_run=True).worst_case
    done = [q for q in project.run(budget=budget).values() if q.status == "elicited"]
    assert 0 < len(done) < 6
    assert 0 < spent(project) <= budget
    assert len({call.question for call in server.calls}) <= len(done) + 1
    assert "budget" in project.result.stopped

    project.run()
    assert project.result.ok
    assert len(server.calls) == 6 * 5 * (cut_off + 1)


def test_a_budget_below_one_calls_worst_case_starts_nothing_and_says_what_it_takes(project, server):
    project.study(panel=PANEL, models=PRICED, budget=0.001)
    assert "the next call needs $0.004" in project.run()["a"].reason
    assert not server.calls
    assert project.run(budget=1)["a"].status == "elicited"


@pytest.mark.parametrize("silence", ["timeout", "dropped", "gateway", "no usage"])
def test_a_call_of_unknown_cost_counts_as_its_worst_case(project, server, monkeypatch, silence):
    async def respond(call):
        if silence == "no usage":
            return Reply(json.dumps(usual(call)), reports_usage=False)
        if [other.key for other in server.calls].count(call.key) == 1:
            return {"dropped": DROP, "gateway": Failure(504)}.get(silence) or await asyncio.sleep(
                30
            )
        return None

    monkeypatch.setenv("DELPHI_TIMEOUT", "1")
    server.respond = respond
    project.study(SIX, {"size": 1, "rounds": 1, "max_tokens": 200}, models=PRICED)
    budget = delphi.run("study.yaml", dry_run=True).worst_case + 0.003
    # At the $0.0007 that each reply reports, all six would be paid for.
    assert [q.status for q in project.run(budget=budget).values()].count("elicited") < 6
    charges = "SELECT sum(charged_usd) FROM (FROM replies UNION ALL BY NAME FROM lost_calls)"
    assert 0.003 < project.rows(charges)[0][0] <= budget


def thinks_and_caches(call):
    """Long hidden reasoning, an unusual tokenizer and a cache, none of which a guess would know."""
    sent = len(call.system + call.user) // 3 + 200
    thinking = random.Random(call.key).randint(300, 500) if call.is_mediator else 2500
    return Reply(json.dumps(usual(call)), usage=(sent, sent // 2 * (call.round - 1), thinking))


def test_the_dry_run_learns_and_half_as_much_again_finishes_the_study(project, server):
    def study(edition):
        evidence = [
            {"id": "e", "text": f"Edition {edition}. " + "Outages are rare. " * 50 * edition}
        ]
        quantities = [question(f"q{number}") for number in range(20)]
        project.study(quantities, {"size": 3, "model": "openai:gpt-6.2-sol"}, evidence=evidence)
        return delphi.run("study.yaml", dry_run=True)

    server.respond = thinks_and_caches
    guess = study(1)
    project.run()
    assert guess.cost_likely < 0.5 * project.result.cost_usd

    forecast = study(4)
    assert [(each.role, each.calls) for each in forecast.roles] == [
        ("expert", 120),
        ("mediator", 20),
    ]
    assert sum(each.cost_likely for each in forecast.roles) == pytest.approx(forecast.cost_likely)
    budget = 1.5 * forecast.cost_likely + forecast.worst_call
    project.run(budget=budget)
    assert project.result.ok
    assert forecast.cost_likely == pytest.approx(project.result.cost_usd, rel=0.05)


def test_the_dry_run_expects_panels_to_stop_as_often_as_they_would_have(project, server):
    def respond(call):
        is_divided = call.question < "Will q2" and call.role == ROLES[0]
        return None if call.is_mediator else answer(0.8 if is_divided else 0.2)

    server.respond = respond
    ten = [question(f"q{number}") for number in range(10)]
    project.study(ten, {"adaptive": True}, models=PRICED)
    unknown = delphi.run("study.yaml", dry_run=True)
    assert (unknown.calls, unknown.calls_likely) == (110, 83)
    project.run(quantities=["q9"])
    assert delphi.run("study.yaml", dry_run=True).calls_likely == round(9 * (3 + 8 * 0.6))
    project.study(ten, models=PRICED)
    project.run()
    project.study(ten, {"adaptive": True}, models=PRICED, context="A year later.")
    forecast = delphi.run("study.yaml", dry_run=True)
    project.run(budget=1.5 * forecast.cost_likely + forecast.worst_call)
    assert (project.result.ok, project.result.calls, forecast.calls_likely) == (True, 46, 46)
    assert forecast.cost_likely == pytest.approx(project.result.cost_usd, rel=0.05)


def test_a_reply_with_unreadable_counts_is_kept_at_its_worst_case(project, server):
    server.respond = lambda call: Reply(json.dumps(usual(call)), usage=(100, "0", 10))
    project.study(panel=PANEL, models=PRICED)
    assert project.run(budget=0.05)["a"].status == "elicited"
    assert project.rows("SELECT DISTINCT cost_usd, charged_usd > 0.002 FROM replies") == [
        (None, True)
    ]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    limit=st.floats(0, 30),
    jobs=st.lists(st.lists(st.tuples(st.floats(0, 3), st.floats(0, 1)), max_size=5), max_size=8),
)
def test_no_mix_of_calls_passes_a_budget_or_hangs(limit, jobs):
    """A call is its worst case, and the share of that which it turns out to cost."""
    budget, held, finished = Budget(limit), [], []

    async def call(purse, worst, share):
        held.append(await purse.reserve(worst))
        assert sum(held) <= budget.left + 1e-9
        await asyncio.sleep(0)
        held.remove(worst)
        purse.settle(worst, worst * share)

    async def job(calls):
        worsts = [worst for worst, _ in calls]
        async with budget.purse(Outlook(sum(worsts) / 4, sum(worsts), max([0, *worsts]))) as purse:
            ends = await asyncio.gather(*(call(purse, *c) for c in calls), return_exceptions=True)
        assert all(end is None or isinstance(end, OverBudget) for end in ends)
        finished.append(not any(ends))

    async def run():
        return await asyncio.wait_for(asyncio.gather(*map(job, jobs), return_exceptions=True), 10)

    assert all(end is None or isinstance(end, OverBudget) for end in asyncio.run(run()))
    assert budget.left >= -1e-9
    calls = [one for calls in jobs for one in calls]
    if sum(w * share for w, share in calls) + max([0, *(w for w, _ in calls)]) < limit - 1e-9:
        assert finished == [True] * len(jobs)


def test_every_quantity_completes_when_a_fifth_of_requests_fail(project, server):
    dice = random.Random(1)
    faults = [Failure(429), Failure(500), Failure(529), DROP]
    server.respond = lambda _: dice.choice(faults) if dice.random() < 0.2 else None
    project.study(SIX, {"model": ["openai:x", "anthropic:y", "chat:z"]})
    assert {(q.status, q.n_experts) for q in project.run().values()} == {("elicited", 5)}
    assert project.result.calls == 66 < len(server.calls)


def test_concurrency_is_a_ceiling(project, server):
    server.respond = lambda _: asyncio.sleep(0.1)
    project.study(SIX, {"rounds": 1})
    project.run(concurrency=3)
    assert server.most_active == 3
