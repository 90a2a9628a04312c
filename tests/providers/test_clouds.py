"""Azure, Bedrock, Vertex and named servers, each through its own client."""

import json
import logging
import os
import sys
from pathlib import Path

import pytest

import scalable_delphi as delphi
from delphi_core.providers.contract import Fatal, Rejected, Transient, Usage
from delphi_core.providers.model import Model
from delphi_core.providers.prices import call_cost, context_window
from delphi_core.providers.registry import checked_model, hosted_endpoint
from tests.loopback import Failure, ModelServer, Raw
from tests.providers.asking import MODELS, ask, every_api

AWS_KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]


def sent_headers(call):
    return {name.lower(): value for name, value in call.headers.items()}


def test_each_cloud_is_addressed_and_signed_in_its_own_way(server):
    for model in ("azure:prod", "bedrock:eu.anthropic.claude-x-v1:0", "vertex:claude-x@20260101"):
        assert ask(model).ending == "complete"
    azure, bedrock, vertex = server.calls
    assert azure.path == "/openai/deployments/prod/chat/completions?api-version=2025-04-01-preview"
    assert sent_headers(azure)["api-key"] == "azure-key-secret"
    assert azure.body["max_completion_tokens"] == 30_000
    assert bedrock.model == "eu.anthropic.claude-x-v1:0"
    assert "/eu-west-1/bedrock/aws4_request" in sent_headers(bedrock)["authorization"]
    assert vertex.path.startswith("/v1/projects/trial/locations/europe-west1/")
    assert vertex.model == "claude-x@20260101"
    assert sent_headers(vertex)["authorization"] == "Bearer vertex-token-secret"


@pytest.mark.parametrize(
    ("model", "name"),
    [("azure:m", "AZURE_OPENAI_AD_TOKEN"), ("bedrock:m", "AWS_BEARER_TOKEN_BEDROCK")],
)
def test_a_token_replaces_the_keys_unless_it_is_empty(server, monkeypatch, model, name):
    for token in ("token-secret\n", ""):
        monkeypatch.setenv(name, token)
        ask(model)
    with_token, without = map(sent_headers, server.calls)
    assert with_token["authorization"] == "Bearer token-secret"
    assert "api-key" not in with_token
    assert "api-key" in without or without["authorization"].startswith("AWS4")


def test_one_panel_mixes_every_provider_and_two_servers(project, server, monkeypatch):
    with ModelServer() as other:
        monkeypatch.setenv("DELPHI_MY_GATEWAY_BASE_URL", f"{other.url}/v1")
        project.study(panel={"model": MODELS, "size": len(MODELS)})
        assert project.run()["a"].estimate
    assert {sent_headers(call)["authorization"] for call in other.calls} == {
        "Bearer sk-gateway-secret"
    }
    assert (len(other.calls), len(server.calls)) == (2, 13)
    assert {name for (name,) in project.rows("SELECT model FROM calls")} == {*MODELS}
    assert not delphi.verify("study.yaml").differences
    assert not project.stale()


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("azure:m", ["AZURE_OPENAI_ENDPOINT"]),
        ("azure:m", ["AZURE_OPENAI_API_KEY"]),
        ("azure:m", ["OPENAI_API_VERSION"]),
        ("bedrock:m", ["AWS_REGION"]),
        ("bedrock:m", AWS_KEYS),
        ("bedrock:m", ["AWS_SECRET_ACCESS_KEY"]),
        ("vertex:m", ["CLOUD_ML_REGION"]),
        ("vertex:m", ["ANTHROPIC_VERTEX_PROJECT_ID"]),
        ("vertex:m", ["GOOGLE_APPLICATION_CREDENTIALS"]),
        ("chat@my-gateway:m", ["DELPHI_MY_GATEWAY_BASE_URL"]),
    ],
)
def test_a_missing_variable_is_named_before_any_call(project, server, monkeypatch, model, names):
    for name in names:
        monkeypatch.delenv(name)
    project.study(panel={"model": ["chat:m", model]})
    with pytest.raises(delphi.BadInput, match=names[0]):
        project.run()
    assert not server.calls


@pytest.mark.parametrize(("extra", "module"), [("bedrock", "boto3"), ("vertex", "google.auth")])
def test_a_missing_extra_is_named_before_any_call(project, server, monkeypatch, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    project.study(panel={"model": ["chat:m", f"{extra}:m"]})
    with pytest.raises(delphi.BadInput, match=rf"clone.*\.\[{extra}\]"):
        project.run()
    assert not server.calls


def test_a_key_pasted_in_place_of_its_path_is_not_repeated(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", '{"private_key": "secret"}')
    with pytest.raises(delphi.BadInput, match="path of a credentials file") as refusal:
        ask("vertex:m")
    assert "secret" not in str(refusal.value)


def test_a_token_that_google_does_not_give_costs_nothing(server):
    server.token = Raw({"error": "invalid_grant", "error_description": "Key revoked"}, 400)
    with pytest.raises(Fatal, match=r"credentials cannot be used.*Key revoked"):
        ask("vertex:m")
    key_file = Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"])
    with server.unreachable() as address:
        key_file.write_text(key_file.read_text().replace(server.url, address))
        with pytest.raises(Transient, match="issues credentials") as failure:
            ask("vertex:m")
    assert not failure.value.may_be_billed
    assert not server.calls


def aws(status, kind, message, key="message"):
    return Raw({key: message}, status, {"x-amzn-errortype": kind})


def google(status, kind, message):
    return Raw([{"error": {"code": status, "message": message, "status": kind}}], status)


@pytest.mark.parametrize(
    ("model", "failure", "kind", "message"),
    [
        ("azure:m", Failure(404, {"code": "DeploymentNotFound"}), Fatal, "AZURE_OPENAI_ENDPOINT"),
        ("azure:m", Failure(401, {"code": "401"}), Fatal, "key in AZURE_OPENAI_API_KEY"),
        ("azure:m", Failure(400, {"code": "OperationNotSupported"}), Fatal, "settings"),
        ("azure:m", Failure(429, {"code": "429", "message": "Slower."}), Transient, "Slower"),
        ("bedrock:m", aws(403, "AccessDeniedException", "No.", "Message"), Fatal, "cloud.*: No"),
        ("bedrock:m", aws(429, "ThrottlingException", "Too many tokens"), Transient, "Too many"),
        ("bedrock:m", aws(424, "ModelErrorException", "Try again"), Transient, "Try again"),
        ("bedrock:m", aws(400, "ValidationException", "Input is too long"), Rejected, "shorten"),
        ("vertex:m", google(403, "PERMISSION_DENIED", "Denied"), Fatal, "cloud.*403: Denied"),
        ("vertex:m", google(404, "NOT_FOUND", "No such model"), Fatal, "CLOUD_ML_REGION"),
        ("vertex:m", google(429, "RESOURCE_EXHAUSTED", "Quota"), Transient, "429: Quota"),
        ("chat@my-gateway:m", Failure(401), Fatal, "DELPHI_MY_GATEWAY_API_KEY"),
    ],
)
def test_each_clouds_errors_are_sorted(server, model, failure, kind, message):
    server.respond = lambda _: failure
    with pytest.raises(kind, match=message):
        ask(model)
    assert len(server.calls) == 1


def test_a_bedrock_guardrail_is_a_refusal(server):
    body = {"content": [{"type": "text", "text": "Blocked."}], "stop_reason": "end_turn"}
    server.respond = lambda _: Raw(body | {"amazon-bedrock-guardrailAction": "INTERVENED"})
    reply = ask("bedrock:m")
    assert (reply.ending, reply.detail) == ("refused", "a guardrail intervened: Blocked.")


@every_api
def test_no_credential_reaches_a_log_or_the_record(project, server, caplog, capfd, model):
    failures = iter([(400, "content_filter"), (400, "other"), (403, "other")])

    def quotes_the_request(call):
        status, code = next(failures)
        quoted = [value for value in call.headers.values() if "secret" in value]
        assert quoted
        return Failure(status, {"code": code, "message": f"Not for {json.dumps(quoted)}"})

    caplog.set_level(logging.INFO)
    server.respond = quotes_the_request
    project.study(panel={"model": model, "size": 1})
    said = [project.run()["a"].reason, project.run()["a"].reason]
    with pytest.raises(delphi.DelphiError) as stop:
        project.run()
    said.append(str(stop.value))
    assert all("[key]" in text for text in said)
    assert "-secret" not in "".join([*said, caplog.text, *capfd.readouterr()])
    files = [path for path in project.root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"-secret" in path.read_bytes()]


@pytest.mark.parametrize("private", ["X-Gateway: private", "authorization: Bearer private"])
@pytest.mark.parametrize("model", MODELS)
def test_a_makers_own_headers_go_to_it_alone(server, monkeypatch, model, private):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", private)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"{private}\nX-Amzn-Bedrock-GuardrailVersion: 1")
    ask(model)
    headers = sent_headers(server.calls[0])
    is_maker = model in ("openai:m", "anthropic:m")
    assert ("private" in str(headers)) == is_maker
    assert is_maker or "-secret" in headers.get("authorization", headers.get("api-key"))
    assert model != "bedrock:m" or headers["x-amzn-bedrock-guardrailversion"] == "1"


@pytest.mark.parametrize(
    ("model", "region", "address"),
    [
        ("bedrock:m", "us-east-1", "https://bedrock-runtime.us-east-1.amazonaws.com"),
        ("vertex:m", "us-east5", "https://us-east5-aiplatform.googleapis.com/v1"),
        ("vertex:m", "global", "https://aiplatform.googleapis.com/v1"),
        ("vertex:m", "eu", "https://aiplatform.eu.rep.googleapis.com/v1"),
        ("vertex:m", "", ""),
    ],
)
def test_a_region_gives_the_endpoint(monkeypatch, model, region, address):
    monkeypatch.setenv("AWS_DEFAULT_REGION", region)
    monkeypatch.setenv("CLOUD_ML_REGION", region)
    assert hosted_endpoint(Model(model)) == address


@pytest.mark.parametrize(
    ("model", "dollars", "window"),
    [
        (Model("bedrock:eu.anthropic.claude-opus-5-5"), 0.0264, 1_000_000),
        (Model("vertex:claude-opus-5-5"), 0.024, 1_000_000),
        (Model("azure:gpt-6.2-sol"), 0.012, 1_050_000),
        (Model("azure:prod", base_model="gpt-6.2-sol"), 0.012, 1_050_000),
        (Model("azure:prod"), None, None),
    ],
)
def test_prices_and_contexts_where_they_can_be_known(model, dollars, window):
    assert call_cost(model, Usage(1000, 1000)) == pytest.approx(dollars)
    assert context_window(model) == window


def test_a_servers_name_must_fit_a_variable():
    assert checked_model(" Chat@Groq : Some:Model") == "chat@groq:Some:Model"
    for written in ("chat@:m", "chat@a.b:m", "chat@http://host:m"):
        with pytest.raises(ValueError, match="NAME is made of"):
            checked_model(written)
