"""How hard a model is asked to think, and how much room its reply gets."""

import json

import pytest

import scalable_delphi as delphi
from delphi_core.providers import reply_cap as caps
from delphi_core.providers.model import Model
from delphi_core.providers.reply_cap import reply_cap
from delphi_core.providers.tokens import PromptSize
from delphi_core.study.loader import load_study
from delphi_flows.elicit import _study
from tests.loopback import Failure, Reply, answer
from tests.project import question
from tests.providers.asking import ask, every_api

GPT = "openai:gpt-6.2-sol"
SMALL = PromptSize(1000, 1500)


def effort_of(call):
    settings = call.body.get("reasoning") or call.body.get("output_config") or {}
    return settings.get("effort", call.body.get("reasoning_effort"))


@every_api
def test_effort_is_sent_only_when_set(server, model):
    ask(model)
    ask(Model(model, effort="high"))
    assert "effort" not in str(server.calls[0].body)
    assert effort_of(server.calls[1]) == "high"


def test_one_model_sits_at_two_efforts_and_each_is_part_of_the_fingerprint(project, server):
    def study(second):
        models = [{"id": GPT, "effort": "low"}, second]
        project.study(panel={"model": models, "size": 2, "mediator": {"id": GPT, "effort": "none"}})

    study({"id": GPT, "Effort": "High"})
    project.run()
    efforts = [effort_of(call) for call in server.calls]
    assert sorted(efforts) == ["high", "high", "low", "low", "none"]
    assert len({(call.role, effort_of(call)) for call in server.calls}) == 3
    assert not delphi.verify("study.yaml").differences
    assert not project.stale()
    delphi.report("study.yaml", output="dossier.html")
    assert f"{GPT} at effort high" in (project.root / "dossier.html").read_text("utf-8")
    study(GPT)
    assert "model" in project.stale()["a"]
    project.run()
    study({"id": GPT})
    assert not project.stale()


def test_effort_is_taken_wherever_a_model_is_named(folder):
    settings = {GPT: {"effort": "max", "context": 50_000}}
    path = folder.study(panel={"model": [GPT, {"id": GPT, "effort": "low"}]}, models=settings)
    assert load_study(path).panel.models == [
        Model(GPT, context=50_000, effort=effort) for effort in ("max", "low")
    ]
    assert load_study(path, model=f"{{id: {GPT}, effort: high}}").panel.mediator.effort == "high"
    # A flow run that is repeated from Prefect names the models without their efforts.
    assert _study(str(path), [GPT], folder.root / "w.duckdb").panel == load_study(path).panel


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"id": GPT, "effort": "hard"}, "'low', 'medium', 'high'"),
        ({"id": GPT, "efort": "low"}, "Did you mean 'effort'"),
        ({"effort": "low"}, "'id' is missing"),
        ({"id": "bedrock:m", "effort": "none"}, "Claude's effort"),
        ({"id": "local:owner/name", "effort": "low"}, "takes no effort"),
    ],
)
def test_an_effort_that_cannot_be_sent_is_refused(folder, model, cause):
    with pytest.raises(delphi.BadInput, match=cause):
        load_study(folder.study(panel={"model": model}))
    with pytest.raises(delphi.BadInput, match=f"--model.*{cause}"):
        load_study(folder.study(), model=str(model))


@pytest.mark.parametrize(
    ("model", "stated", "expected"),
    [
        (Model(GPT), None, [25_000, 50_000, 100_000]),
        (Model(GPT), 100_000, [100_000, 128_000, 128_000]),
        (Model("openai:gpt-4o"), None, [16_384] * 3),
        (
            Model("bedrock:eu.anthropic.claude-haiku-4-5-20251001-v1:0"),
            None,
            [25_000, 50_000, 64_000],
        ),
        (Model("vertex:claude-opus-4-1@20250805"), None, [25_000, 32_000, 32_000]),
        (Model("azure:prod", base_model="gpt-6.2-sol"), None, [25_000, 50_000, 100_000]),
        (Model("azure:prod"), None, [3000, 6000, 12_000]),
        (Model("chat:m", context=8192), None, [3000, 6000, 6692]),
        (Model("chat:m", context=40_000, output_limit=60_000), None, [25_000, 38_500, 38_500]),
        (Model("chat:m", output_limit=2048), None, [2048] * 3),
        (Model("local:gpt-5.gguf"), None, [3000, 6000, 7192]),
    ],
    ids=str,
)
def test_the_cap_doubles_within_the_models_limits(model, stated, expected):
    assert [reply_cap(model, SMALL, cuts, stated) for cuts in range(3)] == expected


def test_a_prompt_that_barely_fits_gets_half_of_what_is_likely_left():
    assert reply_cap(Model("chat:m", context=8192), PromptSize(7192, 9000)) == 500


def test_a_model_that_thinks_answers_at_once_and_a_new_default_makes_nothing_stale(
    project, server, monkeypatch
):
    server.respond = lambda call: Reply("", "truncated") if call.max_tokens < 20_000 else None
    project.study(panel={"model": GPT, "size": 1, "rounds": 1})
    assert project.run()["a"].estimate
    monkeypatch.setattr(caps, "_ROOMY_CAP", 40_000)
    assert not project.stale()
    project.run()
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("text", "tokens_per_character"), [("Backups were tested. ", 0.25), ("2024,17,3\n", 1)]
)
def test_no_attempt_asks_for_more_than_the_context_has_left(
    project, server, text, tokens_per_character
):
    evidence = text * int(5000 / tokens_per_character / len(text))

    def like_vllm(call):
        prompt = 5000 + (len(call.system + call.user) - len(evidence)) // 4
        if prompt + call.max_tokens > 8192:
            return Failure(400, {"message": "The maximum context length is 8192 tokens."})
        return Reply(
            json.dumps(answer(0.2)),
            "truncated" if len(server.calls) < 3 else "complete",
            (prompt, 0, 9),
        )

    server.respond = like_vllm
    quantity = question("a", evidence=[{"id": "log", "text": evidence}])
    panel = {"model": "chat:m", "size": 1, "rounds": 1}
    project.study([quantity], panel, models={"chat:m": {"context": 8192}})
    assert project.run()["a"].estimate
    assert len(server.calls) == 3
    assert min(call.max_tokens for call in server.calls) > 500
