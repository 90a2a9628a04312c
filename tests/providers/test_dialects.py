"""What real servers send and expect beyond the plain wire formats."""

import asyncio
import json
import re
import socketserver
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

import scalable_delphi as delphi
from delphi_core.protocol.replies import check_reply
from delphi_core.providers import contract
from delphi_core.providers.contract import Fatal, Rejected, Transient, Usage
from delphi_core.providers.model import Model
from delphi_core.providers.prices import call_cost, cost_ceiling, is_priced
from tests.loopback import TRICKLE, Failure, Raw, Reply, answer, usual
from tests.project import question
from tests.providers.asking import ask, every_api, request_to

FINAL, DRAFT = json.dumps(answer(0.2)), json.dumps(answer(0.9))
COUNTS = {"prompt_tokens": 100, "completion_tokens": 10}
ALONE = {"size": 1, "rounds": 1}


def chat(usage=COUNTS, **choice):
    return Raw({"choices": [{"finish_reason": "stop", **choice}], "usage": usage})


def responses(*messages):
    output = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in messages
    ]
    return Raw({"status": "completed", "output": output})


@pytest.mark.parametrize(
    ("model", "is_marked"),
    [
        (Model("openai:gpt-5.6-sol"), True),
        (Model("openai:gpt-5.10"), True),
        (Model("openai:gpt-6-luna"), True),
        (Model("chat:openai/gpt-6.2-sol"), True),
        (Model("azure:prod", base_model="gpt-6.2-sol"), True),
        (Model("openai:gpt-5.5"), False),
        (Model("azure:gpt-35-turbo"), False),
        (Model("chat:gpt-oss-120b"), False),
    ],
    ids=str,
)
def test_shared_blocks_are_marked_for_the_models_that_cache_only_at_marks(server, model, is_marked):
    ask(model)
    body = server.calls[0].body
    assert server.calls[0].user == "Shared.\n\nOwn."
    assert ("prompt_cache_breakpoint" in str(body), "prompt_cache_options" in body) == (
        is_marked,
    ) * 2
    if is_marked:
        parts = body.get("input", body.get("messages"))[-1]["content"]
        assert [part.get("prompt_cache_breakpoint") for part in parts] == [
            {"mode": "explicit"},
            None,
        ]


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("chat:llama3", "max_tokens"),
        ("chat:gpt-oss:20b", "max_tokens"),
        ("chat:gpt-5.1", "max_completion_tokens"),
        ("chat:openai/o3", "max_completion_tokens"),
    ],
)
def test_the_cap_goes_in_the_field_that_the_server_knows(server, model, field):
    ask(model)
    assert [name for name in server.calls[0].body if name.startswith("max_")] == [field]


@pytest.mark.parametrize(
    ("model", "field", "status", "code"),
    [
        ("chat:alias", "max_tokens", 400, "unsupported_parameter"),
        ("azure:mistral", "max_completion_tokens", 422, "extra_forbidden"),
        ("openai:gpt-6-luna", "prompt_cache_options", 400, "unknown_parameter"),
    ],
)
def test_a_field_that_a_server_turns_down_is_sent_once(server, model, field, status, code):
    failure = Failure(status, {"code": code, "param": field})
    server.respond = lambda call: failure if field in call.body else None
    assert len(ask(model, times=3, concurrency=1)) == 3
    assert [field in call.body for call in server.calls] == [True, False, False, False]
    assert {call.max_tokens for call in server.calls} == {30_000}


def test_a_reply_that_passes_its_cap_brings_one_warning(project, server):
    project.study(panel={"size": 2, "rounds": 1, "max_tokens": 100})
    for written, warnings in ((100, 0), (101, 1)):
        server.respond = lambda _, written=written: Reply(FINAL, usage=(900, 0, written))
        assert project.run(fresh=True)["a"].estimate == pytest.approx(0.2)
        assert sum("where its cap was 100" in text for text in project.result.warnings) == warnings


@pytest.mark.parametrize(
    ("model", "block"),
    [
        *[
            ("openai:m", Failure(400, {"code": code, "message": "Not this."}))
            for code in ("cyber_policy", "invalid_prompt", "content_policy_violation")
        ],
        (
            "openai:m",
            Raw({"status": "failed", "error": {"code": "bio_policy", "message": "Not this."}}),
        ),
        ("azure:m", Failure(400, {"code": "content_filter", "message": "Not this."})),
        ("chat:m", Failure(403, {"message": "Not this.", "metadata": {"flagged_input": "x"}})),
        ("vertex:m", Failure(400, {"message": "Not this. Blocked by content filtering policy"})),
        ("chat:m", chat(finish_reason="content_filter: Not this.")),
    ],
)
def test_a_policy_block_is_one_experts_refusal(project, server, model, block):
    server.respond = lambda call: block if call is server.calls[0] else None
    project.study(panel={"model": model, "size": 3, "rounds": 1})
    result = project.run()["a"]
    assert result.estimate
    assert any(re.search("missing.*refused.*Not this", text) for text in result.warnings)
    assert len(server.calls) == 3


def test_a_blocked_request_costs_nothing(project, server):
    server.respond = lambda _: Failure(400, {"code": "cyber_policy"})
    project.study(panel=ALONE | {"model": "openai:gpt-6.2-sol"})
    assert "below the quorum" in project.run()["a"].reason
    assert project.result.cost_usd == 0


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("openai:m", responses(("commentary", DRAFT), ("final_answer", FINAL))),
        ("openai:m", responses(("final_answer", FINAL), ("commentary", DRAFT))),
        ("openai:m", responses((None, DRAFT), (None, FINAL))),
        ("chat:m", f"<think>Perhaps {DRAFT}</think>\n\n{FINAL}"),
        ("chat:m", f"{DRAFT}\n</think>{FINAL}"),
        ("chat:m", f"<think>I end with </think> {DRAFT}, or no.</think>```json\n{FINAL}\n```"),
        ("chat:m", f"[THINK]{DRAFT}[/THINK]{FINAL}"),
        ("chat:m", json.dumps(answer(0.2, rationale="The page says </think> {}"))),
        ("chat:m", f"<think></think>{json.dumps(answer(0.2, rationale='It says </think>.'))}"),
        ("chat:m", chat(message={"content": FINAL, "reasoning_content": DRAFT})),
        (
            "chat:m",
            chat(
                message={
                    "content": [
                        {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]},
                        {"type": "text", "text": FINAL},
                    ]
                }
            ),
        ),
    ],
)
def test_the_final_answer_is_taken_from_beside_the_thinking(server, model, sent):
    server.respond = lambda _: sent
    assert check_reply(request_to(model), ask(model)).fields["estimate"] == 0.2


@pytest.mark.parametrize(
    "sent",
    [
        responses(("commentary", DRAFT)),
        f"<think>{DRAFT}",
        f"<think>{DRAFT}</think>",
        f"{DRAFT}</think>",
        f"<think></think>{DRAFT} Or rather {FINAL}",
    ],
)
def test_a_draft_is_never_the_answer(server, sent):
    server.respond = lambda _: sent
    assert check_reply(request_to("openai:m"), ask("openai:m")).status == "invalid"


@pytest.mark.parametrize(
    ("model", "body", "kind"),
    [
        ("chat:m", {"error": {"code": 402, "message": "Its words."}}, Fatal),
        ("chat:m", {"error": {"code": 400, "message": "Its words."}}, Rejected),
        ("chat:m", {"error": {"code": 429, "metadata": {"raw": "Its words."}}}, Transient),
        ("chat:m", {"error": "Its words."}, Transient),
        ("chat:m", {"choices": [{"error": {"code": 502, "message": "Its words."}}]}, Transient),
        ("openai:m", {"error": {"code": "server_error", "message": "Its words."}}, Transient),
        ("openai:m", {"error": {"code": "insufficient_quota", "message": "Its words."}}, Fatal),
        ("openai:m", {"error": {"code": "invalid_value", "message": "Its words."}}, Rejected),
        (
            "anthropic:m",
            {"error": {"type": "overloaded_error", "message": "Its words."}},
            Transient,
        ),
    ],
)
def test_an_error_inside_http_200_is_sorted_like_any_other(server, model, body, kind):
    server.respond = lambda _: Raw(body)
    with pytest.raises(kind, match="Its words") as failure:
        ask(model)
    assert not failure.value.may_be_billed


def test_a_failed_response_that_reports_tokens_counts_as_billed(server):
    server.respond = lambda _: chat(finish_reason="error")
    with pytest.raises(Transient, match="the response failed") as failure:
        ask("chat:m")
    assert failure.value.may_be_billed


@every_api
@pytest.mark.parametrize("body", [[], {}, "Sign in", {"choices": [], "content": 1, "output": 1}])
def test_a_body_of_another_shape_is_unreadable(server, model, body):
    server.respond = lambda _: Raw(body)
    with pytest.raises(Transient, match="unreadable"):
        ask(model)


@pytest.mark.parametrize(("total", "output"), [(1200, 1100), (110, 10), (0, 10), (None, 10)])
def test_thinking_that_is_only_in_the_total_is_output(server, total, output):
    server.respond = lambda _: chat(COUNTS | {"total_tokens": total}, message={"content": FINAL})
    assert ask("chat:m").usage == Usage(100, output)


HINDI = "कंपनी की सुरक्षा नीति में पिछले वर्ष कई महत्वपूर्ण परिवर्तन किए गए थे। "  # 13 words
CHINESE = "该公司去年对信息安全政策进行了多项重要修改，并加强了员工培训。"  # 31 characters
ENGLISH = "The company made several important changes to its security policy last year. "


@pytest.mark.parametrize(
    ("text", "read", "status"),
    [
        (HINDI * 400, 13 * 400, "valid"),
        (HINDI * 400, 2050, "context_cut"),
        (CHINESE * 400, 14 * 400, "valid"),
        (CHINESE * 400, 4096, "context_cut"),
        (ENGLISH * 577, 7500, "valid"),
        (ENGLISH * 577, 4096, "context_cut"),
    ],
    ids=lambda value: str(value)[:11],
)
def test_a_cut_prompt_is_told_from_a_frugal_tokenizer(text, read, status):
    checked = check_reply(
        request_to("chat:m", text), contract.Reply(FINAL, "complete", Usage(read, 9))
    )
    assert checked.status == status
    assert status == "valid" or "OLLAMA_CONTEXT_LENGTH" in checked.problem


def test_every_model_in_the_manual_has_a_price():
    root = Path(__file__).parents[2]
    pages = [root / "README.md", *root.glob("docs/*.md"), *root.glob("data/**/study.yaml")]
    pattern = r"\b(?:openai|anthropic|bedrock|vertex):[a-z][\w.@:-]*\w"
    named = {name for page in pages for name in re.findall(pattern, page.read_text("utf-8"))}
    assert len(named) > 2
    assert not [name for name in named if not is_priced(Model(name))]


def test_the_ceiling_is_the_dearer_of_plain_and_written_input(monkeypatch):
    # Only the price list is chosen by this address.
    monkeypatch.setenv("DELPHI_ROUTER_BASE_URL", "https://openrouter.ai/api/v1")
    gemini, gpt = Model("chat@router:google/gemini-2.5-pro"), Model("openai:gpt-6.2-sol")
    plain, written = Usage(10_000, 0), Usage(10_000, 0, cache_write_tokens=10_000)
    assert cost_ceiling(gemini, 10_000, 0) == call_cost(gemini, plain) > call_cost(gemini, written)
    assert cost_ceiling(gpt, 10_000, 0) == call_cost(gpt, written) > call_cost(gpt, plain)


@contextmanager
def answering(status, tls=None):
    """The port of a server that answers anything with this status."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with tls.wrap_socket(self.request, server_side=True) if tls else self.request as peer:
                peer.recv(65536)
                peer.sendall(f"HTTP/1.1 {status} No\r\nContent-Length: 0\r\n\r\n".encode())
                while peer.recv(65536):
                    pass

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.handle_error = lambda *_: None
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield listener.server_address[1]
        listener.shutdown()


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
def test_an_untrusted_certificate_is_named_and_can_be_trusted(
    server, monkeypatch, tmp_path, private_key, private_pem, model
):
    name, now = x509.Name.from_rfc4514_string("CN=gateway"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(
            name, name, private_key.public_key(), 1, now - timedelta(1), now + timedelta(1)
        )
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(private_key, hashes.SHA256())
    )
    pem = tmp_path / "gateway.pem"
    pem.write_text(certificate.public_bytes(serialization.Encoding.PEM).decode() + private_pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with answering(404, tls) as port:
        monkeypatch.setenv(f"{model[:-2].upper()}_BASE_URL", f"https://127.0.0.1:{port}")
        with pytest.raises(Fatal, match=r"not trusted \(self.signed.*SSL_CERT_FILE") as failure:
            ask(model)
        assert not failure.value.may_be_billed
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        with pytest.raises(Fatal, match="HTTP 404"):
            ask(model)


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
@pytest.mark.parametrize(
    ("scheme", "status", "kind"),
    [("https", 407, Fatal), ("http", 407, Fatal), ("https", 502, Transient)],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the SDKs' use of aiohttp
def test_a_proxys_refusal_is_named_and_not_billed(server, monkeypatch, model, scheme, status, kind):
    monkeypatch.setenv(f"{model[:-2].upper()}_BASE_URL", server.url.replace("http", scheme))
    monkeypatch.setenv("no_proxy", "")
    with answering(status) as port:
        monkeypatch.setenv(f"{scheme}_proxy", f"http://user:secret@127.0.0.1:{port}")
        with pytest.raises(kind, match=f"the proxy.*HTTP {status}") as failure:
            ask(model)
    assert not failure.value.may_be_billed
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
def test_the_timeout_bounds_a_reply_that_trickles(server, monkeypatch, model):
    monkeypatch.setenv("DELPHI_TIMEOUT", "0.3")
    server.respond = lambda _: TRICKLE
    with pytest.raises(Transient, match="timed out"):
        ask(model)


MANY = [question(f"q{number}") for number in range(20)]


@pytest.mark.parametrize(
    ("error", "most"), [({"code": "unsupported_value"}, 2), ({"type": "invalid_request_error"}, 6)]
)
def test_a_rejection_of_every_call_stops_the_run(project, server, error, most):
    def rejects(_):
        return Failure(400, error | {"message": f"No schemas. (req_{len(server.calls):012})"})

    server.respond = rejects
    project.study(MANY, ALONE)
    with pytest.raises(delphi.DelphiError, match="No schemas"):
        project.run(concurrency=1)
    assert len(server.calls) <= most


@pytest.mark.parametrize(
    ("failure", "concurrency"),
    [
        (Failure(400, {"code": "context_length_exceeded"}), 1),
        (Failure(400, {"message": "This model's maximum context length is 4096 tokens."}), 1),
        (Failure(429, {"code": "rate_limit_exceeded", "message": "Request too large for m"}), 1),
        (Failure(400, {"message": "Odd input."}), 8),
    ],
)
def test_rejections_of_some_prompts_fail_those_alone(project, server, failure, concurrency):
    all_sent = asyncio.Event()

    async def rejects_the_first_four(call):
        number = len(server.calls)
        if number == 5 or concurrency == 1:
            all_sent.set()
        await all_sent.wait()
        return failure if number <= 4 else await asyncio.sleep(0.1, usual(call))

    server.respond = rejects_the_first_four
    project.study(MANY[:6], ALONE)
    results = project.run(concurrency=concurrency).values()
    assert sum(result.status == "failed" for result in results) == 4
    assert len(server.calls) == 6


def test_a_402_that_names_a_wait_is_waited_for(server):
    busy = Failure(402, headers={"retry-after": "0.01"})
    server.respond = lambda _: busy if len(server.calls) == 1 else None
    assert ask("chat:m", concurrency=1)[0].ending == "complete"
