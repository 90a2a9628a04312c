"""What the adapters on OpenAI's SDK share."""

import re
from abc import abstractmethod
from typing import Any

import openai
from httpx2 import Response

from delphi_core.providers.contract import Provider, Request, Usage, variable
from delphi_core.providers.http_adapter import (
    CONNECT_SECONDS,
    HttpAdapter,
    Json,
    custom_header_names,
)
from delphi_core.providers.model_traits import takes_cache_marks

CACHE_FIELDS = "prompt_cache"
# Left to itself, the service also writes each whole prompt to the cache, at a surcharge.
MARKS_ONLY = {"prompt_cache_options": {"mode": "explicit"}}
# Tells a field that a server does not know from one whose value it does not like.
_UNKNOWN = re.compile(
    r"unsupported|not supported|unknown|unrecognized|extra_forbidden|extra inputs", re.IGNORECASE
)


def _open(provider: Provider, timeout: float) -> openai.AsyncOpenAI:
    options: dict[str, Any] = {
        "max_retries": 0,
        "timeout": openai.Timeout(timeout, connect=CONNECT_SECONDS),
        "http_client": openai.DefaultAioHttpClient(),
    }
    if provider.client == "openai":
        return openai.AsyncOpenAI(base_url=provider.url, api_key=provider.key, **options)
    # The SDK would send these, and OPENAI_API_KEY if it is given no key, to someone else's server.
    private = [
        "OpenAI-Organization",
        "OpenAI-Project",
        *custom_header_names("OPENAI_CUSTOM_HEADERS"),
    ]
    headers: dict[str, Any] = dict.fromkeys(private, openai.omit)
    key = provider.key or "none"
    if provider.client == "chat":
        headers = {name: gone for name, gone in headers.items() if name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {key}"
        return openai.AsyncOpenAI(
            base_url=provider.url, api_key=key, default_headers=headers, **options
        )
    options["azure_ad_token" if provider.key_variable == "AZURE_OPENAI_AD_TOKEN" else "api_key"] = (
        key
    )
    return openai.AsyncAzureOpenAI(
        azure_endpoint=provider.url,
        api_version=variable("OPENAI_API_VERSION"),
        default_headers=headers,
        **options,
    )


class OpenAIAdapter(HttpAdapter):
    """A gateway's or a deployment's name hides which fields its model knows, until it says so."""

    route: str

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider, openai.APIError)
        self.client = _open(provider, self.timeout)
        self._unknown_fields: set[str] = set()

    @abstractmethod
    def body(self, request: Request, fields: set[str]) -> Json:
        """`fields` are those of `doubtful_fields` to use."""

    def doubtful_fields(self, request: Request) -> set[str]:
        """Fields that the model should know, but for which there is another way."""
        return {CACHE_FIELDS} if takes_cache_marks(request.model) else set()

    async def send(self, request: Request) -> Response:
        doubtful = self.doubtful_fields(request)
        fields = doubtful - self._unknown_fields
        while True:
            try:
                # The SDK's typed methods walk the whole schema, which doubles the work of a call.
                response = await self.client.post(
                    self.route,
                    body=self.body(request, fields),
                    cast_to=Response,
                    options={"security": {"bearer_auth": True}},
                )
            except openai.APIStatusError as error:
                said = error.response.text
                named = {field for field in fields if field in said}
                if error.status_code not in (400, 422) or not named or not _UNKNOWN.search(said):
                    return error.response
                # A request that was turned down costs nothing.
                fields -= named
            else:
                self._unknown_fields |= doubtful - fields
                return response

    def usage(self, counts: Json) -> Usage | None:
        """Input includes cached tokens. Gemini and xAI count thinking only in the total."""
        sent, received = (
            ("input", "output") if "input_tokens" in counts else ("prompt", "completion")
        )
        read, written = counts.get(f"{sent}_tokens"), counts.get(f"{received}_tokens")
        total, cache = counts.get("total_tokens"), counts.get(f"{sent}_tokens_details") or {}
        if not read or (written is None and not total):
            return None
        return Usage(
            read,
            max(written or 0, (total or 0) - read),
            cache_read_tokens=cache.get("cached_tokens") or 0,
            cache_write_tokens=cache.get("cache_write_tokens") or 0,
        )

    async def close(self) -> None:
        await self.client.close()


def marked_parts(request: Request, kind: str) -> list[Any]:
    """The user prompt as content parts, with a mark where each shared prefix ends."""
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return [
        {"type": kind, "text": block.text, **(mark if block.cached else {})}
        for block in request.blocks
    ]
