"""The hosted adapters, on the real SDKs, against the loopback server."""

import asyncio
import pickle
import time
from email.utils import formatdate

import pytest

from delphi_core.errors import BadInput
from delphi_core.protocol.replies import EXPERT_SCHEMA
from delphi_core.providers.client import MAX_TRIES
from delphi_core.providers.contract import Fatal, Rejected, Transient, Usage
from delphi_core.providers.http_errors import retry_after
from delphi_core.providers.model import Model
from delphi_core.providers.prices import call_cost
from delphi_core.providers.registry import hosted_endpoint
from tests.loopback import DROP, Failure, Reply
from tests.providers.asking import ask, every_api

AT_ONCE = {"retry-after-ms": "1"}


def test_each_request_keeps_its_contract(server):
    for model in ("openai:m", "anthropic:m", "chat:m"):
        ask(model)
    responses, messages, chat = (call.body for call in server.calls)
    strict = {"name": "expert", "schema": EXPERT_SCHEMA, "strict": True}
    assert responses["text"] == {"format": {"type": "json_schema", **strict}}
    assert (responses["store"], responses["max_output_tokens"]) == (False, 30_000)
    assert responses["prompt_cache_key"]
    assert messages["output_config"] == {"format": {"type": "json_schema", "schema": EXPERT_SCHEMA}}
    marks = [block.get("cache_control") for block in messages["messages"][0]["content"]]
    assert marks == [{"type": "ephemeral"}, None]
    assert chat["response_format"] == {"type": "json_schema", "json_schema": strict}
    assert chat["max_tokens"] == 30_000
    assert not {"temperature", "top_p", "truncation"} & {*responses, *messages, *chat}


def test_openais_key_never_goes_to_another_server(server, monkeypatch):
    monkeypatch.delenv("DELPHI_CHAT_API_KEY")
    ask("chat:m")
    assert "secret" not in str(server.calls[0].headers)


def test_an_endpoint_is_recorded_without_credentials(monkeypatch):
    monkeypatch.setenv("DELPHI_CHAT_BASE_URL", "http://user:secret@127.0.0.1:9/v1/")
    assert hosted_endpoint(Model("chat:m")) == "http://127.0.0.1:9/v1"


@every_api
@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://user:secret@127.0.0.1:9", "a user name or a password"),
        ("http://user:secret/x@127.0.0.1:9", "no valid host and port"),
        ("http://127.0.0.1:99999", "no valid host and port"),
        ("http://[::1", "no valid host and port"),
        ("http:///v1", "server's http"),
    ],
)
def test_an_unusable_address_is_refused_in_one_line(server, monkeypatch, model, address, cause):
    for name in server.environment:
        if name.endswith(("_URL", "_ENDPOINT")):
            monkeypatch.setenv(name, address)
    with pytest.raises(BadInput, match=cause) as refusal:
        ask(model)
    assert "secret" not in str(refusal.value)


@every_api
@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ("complete",) * 2,
        ("truncated",) * 2,
        ("refused",) * 2,
        ("schema_enforcement_failed", "aborted"),
    ],
)
def test_failures_inside_http_200_keep_their_usage(server, model, sent, read):
    server.respond = lambda _: Reply('{"low": 0.', sent, usage=(1200, 1024, 40))
    reply = ask(model)
    assert reply.ending == read
    assert reply.usage == Usage(1200, 40, cache_read_tokens=1024)
    assert read == "refused" or reply.text == '{"low": 0.'


@every_api
def test_absent_usage_is_unknown(server, model):
    server.respond = lambda _: Reply("{}", reports_usage=False)
    assert ask(model).usage is None


def test_cached_tokens_are_priced_once_and_an_unknown_price_is_not_zero():
    usage = Usage(1200, 40, cache_read_tokens=1024)
    assert call_cost(Model("openai:gpt-5.1"), usage) == pytest.approx(
        (176 * 1.25 + 1024 * 0.125 + 40 * 10) / 1e6
    )
    assert call_cost(Model("chat:house", 0.4, 1.6), usage) == pytest.approx(
        (1200 * 0.4 + 40 * 1.6) / 1e6
    )
    assert (
        call_cost(Model("anthropic:new", 4, 0), Usage(1_000_000, 0, cache_write_tokens=500_000))
        == 4.5
    )
    assert call_cost(Model("anthropic:unlisted"), usage) is None
    assert call_cost(Model("chat:gpt-5.1"), usage) is None
    assert call_cost(Model("openai:gpt-5.1"), None) is None


@pytest.mark.parametrize(
    ("model", "failure", "kind", "message"),
    [
        (
            "openai:m",
            Failure(401, {"message": "Bad key sk-openai-secret"}),
            Fatal,
            r"OPENAI_API_KEY.*\[key\]",
        ),
        ("anthropic:m", Failure(404), Fatal, "unknown model"),
        ("openai:m", Failure(400, {"code": "model_not_found"}), Fatal, "unknown model"),
        ("openai:m", Failure(429, {"type": "insufficient_quota"}), Fatal, "out of credit"),
        (
            "openai:m",
            Failure(429, {"code": "project_spend_limit_exceeded"}),
            Fatal,
            "out of credit",
        ),
        (
            "anthropic:m",
            Failure(429, {"details": {"error_code": "org_spend_limit_reached"}}),
            Fatal,
            "out of credit",
        ),
        (
            "anthropic:m",
            Failure(400, {"message": "Your credit balance is too low"}),
            Fatal,
            "out of credit",
        ),
        ("anthropic:m", Failure(402), Fatal, "out of credit"),
        ("chat:m", Failure(400, {"message": "Too long"}), Rejected, "Too long"),
        ("chat:m", Failure(500, headers={"x-should-retry": "false"}), Rejected, "500"),
        ("chat:m", Failure(400, headers={"x-should-retry": "true"}), Transient, "400"),
        *[
            ("anthropic:m", Failure(status), Transient, str(status))
            for status in (408, 409, 429, 500, 529)
        ],
        ("openai:m", DROP, Transient, "dropped"),
        ("anthropic:m", DROP, Transient, "dropped"),
    ],
)
def test_errors_are_sorted_and_the_sdk_never_retries(server, model, failure, kind, message):
    server.respond = lambda _: failure
    with pytest.raises(kind, match=message) as caught:
        ask(model)
    assert len(server.calls) == 1
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@every_api
def test_a_timeout_may_have_been_billed_and_a_refused_connection_not(server, model, monkeypatch):
    monkeypatch.setenv("DELPHI_TIMEOUT", "0.2")
    server.respond = lambda _: asyncio.sleep(30)
    with pytest.raises(Transient) as timed_out:
        ask(model)
    assert (timed_out.value.kind, timed_out.value.may_be_billed) == ("timeout", True)
    monkeypatch.delenv("DELPHI_TIMEOUT")
    with server.unreachable(), pytest.raises(Transient) as refused:
        ask(model)
    assert (refused.value.kind, refused.value.may_be_billed) == ("unreachable", False)


def test_retry_after_in_each_of_its_forms():
    assert retry_after({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert retry_after({"retry-after": "9"}) == 9
    assert retry_after({"retry-after": formatdate(time.time() + 3600)}) == pytest.approx(
        3600, abs=60
    )
    assert retry_after({"retry-after": "soon"}) is None


def test_a_retry_waits_as_long_as_it_is_told(server):
    arrivals = []

    def busy_once(_):
        arrivals.append(time.monotonic())
        return Failure(429, headers={"retry-after": "1"}) if len(arrivals) == 1 else None

    server.respond = busy_once
    ask("chat:m", concurrency=1)
    assert arrivals[1] - arrivals[0] >= 1


def test_an_outage_ends_after_a_bounded_number_of_tries(server):
    server.respond = lambda _: Failure(503, headers=AT_ONCE)
    with pytest.raises(Fatal, match=f"no reply after {MAX_TRIES} tries"):
        ask("chat:m", concurrency=1)
    assert len(server.calls) == MAX_TRIES


def test_concurrency_backs_off_to_what_the_provider_takes(server):
    async def takes_three(_):
        if server.active > 3:
            return Failure(429, headers=AT_ONCE)
        return await asyncio.sleep(0.02)

    server.respond = takes_three
    assert len(ask("chat:m", times=100, concurrency=50)) == 100
    # Held at 50, every reply would cost about fifteen refusals.
    assert len(server.calls) < 400
