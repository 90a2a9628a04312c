"""One request to a hosted model, outside any study."""

import asyncio

import pytest

from delphi_core.protocol.replies import EXPERT_SCHEMA
from delphi_core.providers.client import ModelClient
from delphi_core.providers.contract import Block, Request
from delphi_core.providers.model import Model
from delphi_core.providers.registry import open_hosted
from delphi_core.stats.support import PROBABILITY_SUPPORT

MODELS = [
    "openai:m",
    "anthropic:m",
    "chat:m",
    "chat@my-gateway:m",
    "azure:m",
    "bedrock:m",
    "vertex:m",
]
every_api = pytest.mark.parametrize("model", MODELS)


def request_to(model, own="Own."):
    model = Model(model) if isinstance(model, str) else model
    blocks = (Block("Shared.", cached=True), Block(own))
    return Request(
        "expert", model, "Your role: x", blocks, EXPERT_SCHEMA, 30_000, PROBABILITY_SUPPORT, (), 0
    )


def ask(model, *, times=1, concurrency=None):
    """Through the adapter alone or, with a concurrency, through the retry policy too."""
    request = request_to(model)

    async def send():
        adapter = open_hosted(request.model)
        client = ModelClient(adapter, concurrency or 1, asyncio.Event())
        try:
            if concurrency is None:
                return await adapter.complete(request)
            return await asyncio.gather(
                *(client.complete(request, lambda send: send()) for _ in range(times))
            )
        finally:
            await adapter.close()

    return asyncio.run(send())
