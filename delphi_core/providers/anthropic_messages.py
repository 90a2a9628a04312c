"""`anthropic:`, `bedrock:` and `vertex:` models, through the Messages API."""

from typing import TYPE_CHECKING, Any

import anthropic
from anthropic.types import TextBlockParam

from delphi_core.providers.contract import (
    Block,
    Ending,
    Provider,
    Reply,
    Request,
    Usage,
    variable,
)
from delphi_core.providers.http_adapter import (
    CONNECT_SECONDS,
    HttpAdapter,
    Json,
    custom_header_names,
)

if TYPE_CHECKING:
    from httpx2 import Response

_ENDINGS: dict[str, Ending] = {
    "end_turn": "complete",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}
# A cloud's own headers, such as those that name a guardrail.
_CLOUD_HEADERS = ("x-amzn-", "x-goog-", "x-vertex-")


def _open(
    provider: Provider, timeout: float
) -> anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex:
    options: dict[str, Any] = {
        "base_url": provider.url,
        "max_retries": 0,
        # Without a timeout of our own, the SDK refuses a large cap unless it streams.
        "timeout": anthropic.Timeout(timeout, connect=CONNECT_SECONDS),
        "http_client": anthropic.DefaultAioHttpClient(),
    }
    if provider.client == "anthropic":
        return anthropic.AsyncAnthropic(api_key=provider.key, **options)
    # The rest were meant for Anthropic or a gateway to it, and may hold a key.
    options["default_headers"] = {
        name: anthropic.omit
        for name in custom_header_names("ANTHROPIC_CUSTOM_HEADERS")
        if not name.lower().startswith(_CLOUD_HEADERS)
    }
    if provider.client == "vertex":
        project = variable("ANTHROPIC_VERTEX_PROJECT_ID")
        return anthropic.AsyncAnthropicVertex(region=provider.region, project_id=project, **options)
    bedrock = anthropic.AsyncAnthropicBedrock(aws_region=provider.region, **options)
    # The SDK takes an empty variable for a key, and would then not sign its requests.
    bedrock.api_key = provider.key or None
    return bedrock


class MessagesAdapter(HttpAdapter):
    def __init__(self, provider: Provider) -> None:
        super().__init__(provider, anthropic.APIError)
        self.client = _open(provider, self.timeout)

    async def send(self, request: Request) -> "Response":
        output: Any = {"format": {"type": "json_schema", "schema": request.schema}}
        if request.model.effort:
            output["effort"] = request.model.effort
        try:
            raw = await self.client.messages.with_raw_response.create(
                model=request.model.id,
                system=request.system,
                messages=[{"role": "user", "content": [_block(b) for b in request.blocks]}],
                output_config=output,
                max_tokens=request.max_tokens,
            )
        except anthropic.APIStatusError as error:
            return error.response
        return raw.http_response

    def read(self, body: Json) -> Reply:
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        if body.get("amazon-bedrock-guardrailAction") == "INTERVENED":
            return Reply(text, "refused", detail=f"a guardrail intervened: {text}")
        reason, details = str(body.get("stop_reason")), body.get("stop_details") or {}
        why = filter(None, map(details.get, ("category", "explanation")))
        return Reply(text, _ENDINGS.get(reason, "aborted"), detail=": ".join(why) or reason)

    def usage(self, counts: Json) -> Usage | None:
        """Anthropic's input count leaves out the cached tokens."""
        if counts.get("input_tokens") is None or counts.get("output_tokens") is None:
            return None
        read = counts.get("cache_read_input_tokens") or 0
        written = counts.get("cache_creation_input_tokens") or 0
        total = counts["input_tokens"] + read + written
        return Usage(total, counts["output_tokens"], read, written) if total else None

    async def close(self) -> None:
        await self.client.close()


def _block(block: Block) -> TextBlockParam:
    if block.cached:
        return {"type": "text", "text": block.text, "cache_control": {"type": "ephemeral"}}
    return {"type": "text", "text": block.text}
