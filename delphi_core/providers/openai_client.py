"""What the two adapters on OpenAI's SDK share."""

from abc import ABC, abstractmethod
from typing import Any

import openai

from delphi_core.providers.contract import Provider, Reply, Request, Usage
from delphi_core.providers.http_errors import (
    UNREADABLE,
    connection_error,
    status_error,
    timeout_seconds,
)


class OpenAIClient(ABC):
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.client = openai.AsyncOpenAI(
            base_url=provider.url,
            # Given no key, the SDK would send OPENAI_API_KEY to someone else's server.
            api_key=provider.key or "none",
            max_retries=0,
            timeout=openai.Timeout(timeout_seconds(), connect=30),
            http_client=openai.DefaultAioHttpClient(),
        )

    @abstractmethod
    async def send(self, request: Request) -> Reply: ...

    async def complete(self, request: Request) -> Reply:
        try:
            return await self.send(request)
        except openai.APIStatusError as error:
            failure = status_error(error, [error.type, error.code], self.provider)
        except (openai.APIError, *UNREADABLE) as error:
            failure = connection_error(error)
        # Raised out here, so that it has no link to the SDK's error, which cannot be pickled.
        raise failure

    async def close(self) -> None:
        await self.client.close()


def inclusive_usage(
    input_tokens: int | None, output_tokens: int | None, details: Any
) -> Usage | None:
    """OpenAI's input count already includes the cached tokens that `details` lists."""
    if not input_tokens or output_tokens is None:
        return None
    return Usage(
        input_tokens,
        output_tokens,
        cache_read_tokens=getattr(details, "cached_tokens", None) or 0,
        cache_write_tokens=getattr(details, "cache_write_tokens", None) or 0,
    )
