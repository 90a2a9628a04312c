"""A stand-in model server on loopback, which speaks the three wire formats to the real SDKs."""

import asyncio
import hashlib
import inspect
import json
import os
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from aiohttp import web

# Each address and its wire format.
ROUTES = {
    "/v1/responses": "openai",
    "/v1/messages": "anthropic",
    "/v1/chat/completions": "chat",
    "/openai/deployments/{model}/chat/completions": "chat",
    "/model/{model}/invoke": "anthropic",
    "/v1/projects/{project}/locations/{region}/publishers/anthropic/models/{model}:rawPredict": (
        "anthropic"
    ),
}
SUMMARY = {
    "arguments_for_higher": ["Some see a gap in the controls."],
    "arguments_for_lower": ["Others trust the record so far."],
    "agreements": ["The evidence is thin."],
    "disagreements": [],
}


@dataclass(frozen=True)
class Call:
    """A request as the server received it."""

    api: str
    body: dict
    headers: dict
    system: str
    user: str
    model: str
    path: str

    @property
    def is_mediator(self):
        return self.system.startswith("You are the mediator")

    @property
    def is_reader(self):
        return self.system.startswith("You choose the passages")

    def tagged(self, tag):
        """The texts in the prompt's tags of one kind, by id."""
        return dict(re.findall(rf'<{tag} id="(.*?)">\n(.*?)\n</{tag}>', self.user, re.DOTALL))

    @property
    def role(self):
        return (
            None
            if self.is_mediator or self.is_reader
            else re.search(r"Your role: (.*)", self.system)[1]
        )

    @property
    def round(self):
        found = re.search(r"This is round (\d+)", self.user)
        return int(found[1]) if found else 1

    @property
    def question(self):
        return re.findall(r"<question>\n(.*?)\n</question>", self.user, re.DOTALL)[-1]

    @property
    def max_tokens(self):
        names = ("max_output_tokens", "max_tokens", "max_completion_tokens")
        return next(self.body[name] for name in names if name in self.body)

    @property
    def key(self):
        """Equal for two requests exactly when their model and prompts are."""
        return hashlib.sha256(f"{self.model}\n{self.system}\n{self.user}".encode()).hexdigest()


@dataclass(frozen=True)
class Reply:
    """An HTTP 200. `ending` is complete, truncated, refused or an API's own word."""

    text: str = ""
    ending: str = "complete"
    # Tokens: all input, cached input and output. By default they follow the texts' lengths.
    usage: tuple[int, int, int] | None = None
    reports_usage: bool = True


@dataclass(frozen=True)
class Failure:
    status: int
    error: dict = field(default_factory=lambda: {"type": "api_error", "message": "It failed."})
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """A body as some real server sends it."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


DROP = object()
# A body that comes a byte at a time, and never ends.
TRICKLE = object()


def answer(estimate, low=None, high=None, rationale="The evidence points this way.", cites=()):
    return {
        "evidence_ids": list(cites),
        "rationale": rationale,
        "low": estimate / 2 if low is None else low,
        "estimate": estimate,
        "high": estimate + (1 - estimate) / 2
        if high is None and estimate < 1
        else high or estimate * 2,
    }


def relevance(call):
    """A reader for whom a passage bears on a question if it has one of its words in capitals."""
    return {
        "relevant": [
            {"question": question, "passage": passage}
            for question, asked in call.tagged("question").items()
            for passage, text in call.tagged("passage").items()
            if any(word in text for word in re.findall(r"[A-Z][A-Z0-9]{3,}", asked))
        ]
    }


def usual(call):
    """A valid reply that depends on the prompt alone."""
    if call.is_reader:
        return relevance(call)
    return SUMMARY if call.is_mediator else answer(0.1 + int(call.key[:6], 16) % 4000 / 10_000)


def _text(content):
    return content if isinstance(content, str) else "\n\n".join(part["text"] for part in content)


def _call(api, body, request):
    if api == "openai":
        system, user = body["instructions"], body["input"]
        user = user if isinstance(user, str) else user[0]["content"]
    elif api == "anthropic":
        system, user = body["system"], body["messages"][0]["content"]
    else:
        system, user = (message["content"] for message in body["messages"])
    model = request.match_info.get("model") or body["model"]
    return Call(
        api, body, dict(request.headers), _text(system), _text(user), model, request.path_qs
    )


def _responses_body(reply, sent, cached, received):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    if reply.ending == "refused":
        part = {"type": "refusal", "refusal": "I cannot help with that."}
    finished = reply.ending in ("complete", "refused")
    reason = "max_output_tokens" if reply.ending == "truncated" else reply.ending
    return {
        "object": "response",
        "status": "completed" if finished else "incomplete",
        "incomplete_details": None if finished else {"reason": reason},
        "output": [
            {"id": "rs_1", "type": "reasoning", "summary": []},
            {
                "id": "msg_1",
                "type": "message",
                "role": "assistant",
                "status": "completed",
                "content": [part],
            },
        ],
        "usage": {
            "input_tokens": sent,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens": received,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sent + received,
        },
    }


def _messages_body(reply, sent, cached, received):
    reasons = {"complete": "end_turn", "truncated": "max_tokens", "refused": "refusal"}
    refusal = {"type": "refusal", "category": "cyber", "explanation": "I cannot help with that."}
    return {
        "type": "message",
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "0.99", "signature": ""},
            {"type": "text", "text": reply.text},
        ],
        "stop_reason": reasons.get(reply.ending, reply.ending),
        "stop_details": refusal if reply.ending == "refused" else None,
        "usage": {
            "input_tokens": sent - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": received,
        },
    }


def _chat_body(reply, sent, cached, received):
    reasons = {"complete": "stop", "truncated": "length", "refused": "stop"}
    refusal = "I cannot help with that." if reply.ending == "refused" else None
    message = {"role": "assistant", "content": None if refusal else reply.text, "refusal": refusal}
    return {
        "object": "chat.completion",
        "choices": [
            {
                "index": 0,
                "finish_reason": reasons.get(reply.ending, reply.ending),
                "message": message,
            }
        ],
        "usage": {
            "prompt_tokens": sent,
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens": received,
            "total_tokens": sent + received,
        },
    }


_BODIES = {"openai": _responses_body, "anthropic": _messages_body, "chat": _chat_body}


class ModelServer:
    """Set `respond` to a function, or coroutine function, of a `Call`.

    It may return a dict or a text to send, a `Reply`, a `Failure`, a `Raw`, `DROP`, `TRICKLE`,
    or None for `usual`.
    """

    def __init__(self, respond=usual):
        self.respond = respond
        self.calls = []
        # What stands in for Google's exchange of a signed key for a token.
        self.token = Raw({"access_token": "vertex-token-secret", "expires_in": 3600})
        self.active = self.most_active = 0
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    @property
    def environment(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "sk-openai-secret",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "sk-anthropic-secret",
            "DELPHI_CHAT_BASE_URL": f"{self.url}/v1",
            "DELPHI_CHAT_API_KEY": "sk-chat-secret",
            "DELPHI_MY_GATEWAY_BASE_URL": f"{self.url}/v1",
            "DELPHI_MY_GATEWAY_API_KEY": "sk-gateway-secret",
            "AZURE_OPENAI_ENDPOINT": self.url,
            "AZURE_OPENAI_API_KEY": "azure-key-secret",
            "OPENAI_API_VERSION": "2025-04-01-preview",
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "aws-id-secret",
            "AWS_SECRET_ACCESS_KEY": "aws-key-secret",
            "AWS_SESSION_TOKEN": "aws-session-secret",
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "trial",
            "CLOUD_ML_REGION": "europe-west1",
        }

    @contextmanager
    def unreachable(self):
        """Point the providers at a port of ours on which nothing listens."""
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            moved = {
                name: value.replace(self.url, address) for name, value in self.environment.items()
            }
            with patch.dict(os.environ, moved):
                yield address

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=100_000_000)
        app.add_routes(web.post(route, self._handle) for route in ROUTES)
        app.add_routes([web.post("/token", self._issue_token)])
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=4096).start()

    async def _issue_token(self, _):
        return web.json_response(self.token.body, status=self.token.status)

    async def _handle(self, request):
        api = ROUTES[request.match_info.route.resource.canonical]
        call = _call(api, await request.json(), request)
        self.calls.append(call)
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            reply = self.respond(call)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.active -= 1
        if reply is DROP:
            request.transport.abort()
            return web.Response()
        if reply is TRICKLE:
            await (stream := web.StreamResponse()).prepare(request)
            while True:
                await stream.write(b" ")
                await asyncio.sleep(0.02)
        if isinstance(reply, Failure):
            reply = Raw({"type": "error", "error": reply.error}, reply.status, reply.headers)
        if isinstance(reply, Raw):
            return web.json_response(reply.body, status=reply.status, headers=reply.headers)
        reply = usual(call) if reply is None else reply
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        usage = reply.usage or (
            len((call.system + call.user).encode()) // 4,
            0,
            len(reply.text) // 4,
        )
        body = {"id": "reply_1", "model": call.model, **_BODIES[call.api](reply, *usage)}
        return web.json_response(body if reply.reports_usage else body | {"usage": None})
