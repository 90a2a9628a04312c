"""`anthropic:` models, through the Messages API."""

import anthropic
from anthropic.types import Message, TextBlockParam

from delphi_core.providers.contract import Block, Ending, Provider, Reply, Request, Usage
from delphi_core.providers.http_errors import (
    UNREADABLE,
    connection_error,
    status_error,
    timeout_seconds,
)

_ENDINGS: dict[str | None, Ending] = {
    "end_turn": "complete",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}


class MessagesAdapter:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.client = anthropic.AsyncAnthropic(
            base_url=provider.url,
            api_key=provider.key,
            max_retries=0,
            # Without a timeout of our own, the SDK refuses a large cap unless it streams.
            timeout=anthropic.Timeout(timeout_seconds(), connect=30),
            http_client=anthropic.DefaultAioHttpClient(),
        )

    async def complete(self, request: Request) -> Reply:
        try:
            message = await self.client.messages.create(
                model=request.model.id,
                system=request.system,
                messages=[{"role": "user", "content": [_block(b) for b in request.blocks]}],
                output_config={"format": {"type": "json_schema", "schema": request.schema}},
                max_tokens=request.max_tokens,
            )
            return _reply(message)
        except anthropic.APIStatusError as error:
            failure = status_error(error, [error.type, error.error_code], self.provider)
        except (anthropic.APIError, *UNREADABLE) as error:
            failure = connection_error(error)
        raise failure

    async def close(self) -> None:
        await self.client.close()


def _block(block: Block) -> TextBlockParam:
    if block.cached:
        return {"type": "text", "text": block.text, "cache_control": {"type": "ephemeral"}}
    return {"type": "text", "text": block.text}


def _usage(message: Message) -> Usage | None:
    """Anthropic's input count leaves out the cached tokens."""
    used = message.usage
    if not used or used.input_tokens is None or used.output_tokens is None:
        return None
    read, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    total = used.input_tokens + read + written
    return Usage(total, used.output_tokens, read, written) if total else None


def _reply(message: Message) -> Reply:
    why = [getattr(message.stop_details, name, None) for name in ("category", "explanation")]
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        ending=_ENDINGS.get(message.stop_reason, "aborted"),
        usage=_usage(message),
        detail=": ".join(filter(None, why)) or str(message.stop_reason),
        served_model=message.model,
    )
