"""The protocol, as a user sees it."""

import asyncio
import re

import pytest

import scalable_delphi as delphi
from tests.loopback import Failure, Reply, answer
from tests.project import ROLES, by_seat, question

THREE = {"size": 3, "rounds": 1}


def test_the_result_is_the_mean_of_the_last_round_with_both_intervals(project, server):
    server.respond = lambda call: by_seat([0.9] * 3 if call.round == 1 else [0.4, 0.5, 0.6])(call)
    project.study(panel={"size": 3})
    a = project.run()["a"]
    assert (a.status, a.n_experts, a.estimate) == ("elicited", 3, pytest.approx(0.5))
    assert (a.ci_low, a.ci_high) == pytest.approx((0.251586, 0.748414), abs=1e-6)
    assert 0.2 < a.p05 < 0.3 < a.p50 < 0.7 < a.p95 < 0.8
    assert [one["mean"] for one in a.rounds] == pytest.approx([0.9, 0.5])
    assert a.distribution().median() == pytest.approx(a.p50, abs=0.02)
    stored = project.rows("SELECT estimate, ci_low, ci_high, p05, p50, p95 FROM latest_estimates")
    assert stored == [(a.estimate, a.ci_low, a.ci_high, a.p05, a.p50, a.p95)]
    assert project.result.frame()["estimate"].to_list() == [a.estimate]


@pytest.mark.parametrize(("size", "rounds"), [(1, 1), (2, 3), (5, 2), (28, 1)])
def test_a_panel_makes_k_times_r_plus_r_minus_one_calls(project, server, size, rounds):
    project.study(panel={"size": size, "rounds": rounds})
    a = project.run()["a"]
    assert len(server.calls) == project.result.calls == size * rounds + rounds - 1
    assert project.rows("SELECT count(DISTINCT (expert, round)) FROM judgements") == [
        (size * rounds,)
    ]
    assert (a.ci_low is None) == (size == 1)


def test_a_mixed_panel_uses_each_api_and_shares_out_the_variance(project, server):
    values = {"openai": 0.2, "anthropic": 0.6}
    server.respond = lambda call: None if call.is_mediator else answer(values[call.api])
    project.study(panel={"model": ["openai:x", "anthropic:y"], "mediator": "chat:z", "size": 4})
    a = project.run()["a"]
    by_model = project.rows("SELECT model, role, count(*) FROM calls GROUP BY ALL ORDER BY 1")
    assert by_model == [
        ("anthropic:y", "expert", 4),
        ("chat:z", "mediator", 1),
        ("openai:x", "expert", 4),
    ]
    assert a.diagnostics["variance_shares"]["model"] == pytest.approx(1)
    assert project.rows("SELECT model_variance_share FROM estimates") == [(pytest.approx(1),)]


def test_rare_probabilities_and_a_mean_that_one_expert_carries(project, server):
    def respond(call):
        value = 1e-3 if call.role == ROLES[0] else 1e-6
        return answer(value, value / 10, value * 10)

    server.respond = respond
    project.study(panel=THREE)
    a = project.run()["a"]
    assert a.estimate == pytest.approx(1.002e-3 / 3)
    assert a.ci_low == 0
    assert 1e-6 < a.p50 < 1e-5
    assert any("carrying the mean" in warning for warning in a.warnings)


def test_an_invalid_reply_is_stored_and_asked_again_with_the_reason(project, server):
    server.respond = lambda call: (
        answer(0.25) if "could not be used" in call.user else answer(25, 10, 50)
    )
    project.study(panel=THREE)
    assert project.run()["a"].estimate == 0.25
    assert "low is 10, but must be from 0 to 1, a fraction" in server.calls[-1].user
    assert project.rows("SELECT status, count(*) FROM calls GROUP BY 1 ORDER BY 1") == [
        ("invalid", 3),
        ("valid", 3),
    ]


@pytest.mark.parametrize(("reply", "asked"), [("I cannot say.", 3), (Reply(ending="refused"), 1)])
def test_an_expert_with_no_answer_is_missing_visibly_and_not_asked_in_later_rounds(
    project, server, reply, asked
):
    server.respond = by_seat([0.1, 0.1, reply])
    project.study(panel={"size": 3})
    a = project.run()["a"]
    assert (a.estimate, a.n_experts, list(a.missing)) == (0.1, 2, ["C"])
    assert any("Expert C is missing from round 1" in warning for warning in a.warnings)
    assert sum(call.role == ROLES[2] for call in server.calls) == asked
    assert project.run()["a"].status == "reused"


def test_below_the_quorum_a_quantity_fails_and_only_its_missing_experts_are_tried_again(
    project, server
):
    server.respond = lambda call: (
        by_seat([0.1, "No.", "No."])(call) if " a " in call.question else None
    )
    project.study([question("a"), question("b")], THREE)
    found = project.run()
    assert (found["a"].status, found["a"].estimate, found["b"].status) == (
        "failed",
        None,
        "elicited",
    )
    assert "1 of 3 experts answered" in found["a"].reason
    assert not project.result.ok
    assert project.rows("SELECT quantity FROM estimates") == [("b",)]

    server.respond = by_seat([0.9, 0.2, 0.3])
    assert project.run()["a"].estimate == pytest.approx(0.2)
    assert project.result.calls == 2


def test_a_cut_off_reply_is_asked_again_with_a_higher_cap_within_a_bound(project, server):
    server.respond = lambda _: Reply('{"low": 0.', "truncated", usage=(500, 0, 100))
    project.study(panel={"size": 1, "rounds": 1, "max_tokens": 100})
    assert "raise panel.max_tokens" in project.run()["a"].reason
    assert [call.max_tokens for call in server.calls] == [100, 200, 400]
    assert project.rows("SELECT sum(output_tokens)::INT FROM calls") == [(300,)]


def test_an_answer_to_a_prompt_that_the_server_cut_stays_out_of_the_pool(project, server):
    server.respond = lambda _: Reply(
        usage=(2050, 0, 40), text='{"low":0.1,"estimate":0.2,"high":0.3,"rationale":"x"}'
    )
    project.study(panel=THREE, evidence=[{"id": "long", "text": "outages were frequent. " * 2000}])
    a = project.run()["a"]
    assert a.status == "failed"
    assert re.search("read 2,050 tokens.*context length", a.reason)
    assert project.rows("SELECT DISTINCT status FROM calls") == [("context_cut",)]


def test_without_a_summary_experts_still_get_the_statistics(project, server):
    server.respond = lambda call: Reply(ending="refused") if call.is_mediator else None
    project.study(panel={"size": 2})
    assert any("mediator gave no summary" in warning for warning in project.run()["a"].warnings)
    assert "Number of answers: 2" in server.calls[-1].user


def test_text_that_no_database_takes_does_not_lose_a_reply(project, server):
    server.respond = lambda _: answer(
        0.2, rationale="half a pair \ud83d and a nul \0'; DROP TABLE results"
    )
    project.study(panel={"size": 1, "rounds": 1})
    project.run()
    assert project.rows("SELECT rationale FROM judgements") == [
        ("half a pair ? and a nul \0'; DROP TABLE results",)
    ]


def test_sequential_memory_shows_each_expert_only_its_own_history(project, server):
    server.respond = lambda call: answer(
        0.2, rationale=f"Thought {ROLES.index(call.role)} on {call.question}"
    )
    project.study([question(name) for name in "abc"], THREE | {"memory": "sequential"})
    project.run()
    for call in server.calls[-3:]:
        own = str(ROLES.index(call.role))
        assert re.findall(r"Thought (\d) on Will (\w)", call.user) == [(own, "a"), (own, "b")]

    project.study(
        [question("a"), question("b", unit="days"), question("c")], THREE | {"memory": "sequential"}
    )
    assert list(project.stale()) == ["b", "c"]
    assert [q.status for q in project.run().values()] == ["reused", "elicited", "elicited"]


def test_independent_quantities_do_not_wait_for_each_other(project, server):
    async def holds_a_until_the_rest_is_done(call):
        while " a " in call.question and not any(" c " in other.question for other in server.calls):
            await asyncio.sleep(0.01)

    server.respond = holds_a_until_the_rest_is_done
    project.study([question("a"), question("c", relative_to="b"), question("b")], {"size": 2})
    found = project.run()
    assert project.result.ok
    shown = next(call.user for call in server.calls if " c " in call.question)
    assert f"Will b happen?\nEstimate {found['b'].estimate:.8g}" in shown


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (Failure(401), "key in DELPHI_CHAT_API_KEY"),
        (Failure(404), "unknown model"),
        (Failure(429, {"type": "insufficient_quota"}), "out of credit"),
    ],
)
def test_a_fault_that_no_call_can_escape_stops_the_run_at_once(project, server, failure, message):
    server.respond = lambda _: failure
    project.study([question(f"q{number}") for number in range(20)])
    with pytest.raises(delphi.RunStopped, match=message) as stop:
        project.run(concurrency=2)
    assert len(server.calls) <= 2
    assert {quantity.status for quantity in stop.value.result.quantities} == {"failed"}


def test_an_expert_who_cannot_be_reached_keeps_the_round_open(project, server):
    server.respond = by_seat([0.1, 0.2, Failure(400)])
    project.study(panel=THREE)
    assert project.run()["a"].status == "failed"
    server.respond = by_seat([0.9, 0.9, 0.6])
    assert project.run()["a"].estimate == pytest.approx(0.3)


def test_bad_input_costs_nothing_and_stores_nothing(project, server, monkeypatch):
    long = [{"id": "long", "text": "word " * 5000}]
    project.study(
        [question("a"), question("b", evidence=long)], models={"chat:stand-in": {"context": 4096}}
    )
    with pytest.raises(
        delphi.BadInput, match=r"quantity b: .* exceeds the context of chat:stand-in"
    ):
        project.run()
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(delphi.BadInput, match="set OPENAI_API_KEY"):
        project.run(model="openai:x")
    assert not server.calls
    assert project.rows("SELECT count(*) FROM elicitations") == [(0,)]
