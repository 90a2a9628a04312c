"""What every hosted adapter does around its SDK's one request."""

import asyncio
import os
import re
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from delphi_core.errors import BadInput
from delphi_core.providers.clouds import credential_errors
from delphi_core.providers.contract import Fatal, Provider, Reply, Request, Transient, Usage
from delphi_core.providers.final_answer import final_answer
from delphi_core.providers.http_errors import ServerError, connection_error, server_error
from delphi_core.providers.redaction import without_secrets

if TYPE_CHECKING:
    from httpx2 import Response

Json = dict[str, Any]
CONNECT_SECONDS = 30
# A body of the wrong shape fails only when it is read.
_UNREADABLE = (AttributeError, LookupError, TypeError, ValueError)


def timeout_seconds() -> float:
    written = os.environ.get("DELPHI_TIMEOUT") or "600"
    if not re.fullmatch(r"\d+(\.\d+)?", written) or not float(written):
        raise BadInput(f"DELPHI_TIMEOUT: {written!r} is not a positive number of seconds.")
    return float(written)


def custom_header_names(variable: str) -> list[str]:
    """The headers that an SDK adds to every request, from a variable of `Name: value` lines."""
    lines = os.environ.get(variable, "").split("\n")
    return [line.partition(":")[0].strip() for line in lines if ":" in line]


class HttpAdapter(ABC):
    """Reads bodies as plain JSON, since servers send much that the SDKs' types do not foresee."""

    def __init__(self, provider: Provider, sdk_error: type[Exception]) -> None:
        self.provider = provider
        self.timeout = timeout_seconds()
        self._sdk_error = sdk_error

    @abstractmethod
    async def send(self, request: Request) -> "Response":
        """The server's response, whatever its status."""

    @abstractmethod
    def read(self, body: Json) -> Reply: ...

    @abstractmethod
    def usage(self, counts: Json) -> Usage | None: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def complete(self, request: Request) -> Reply:
        try:
            # The SDK's own timeout starts anew with every byte of a reply that trickles.
            async with asyncio.timeout(self.timeout):
                response = await self.send(request)
            reply = self._reply(response)
            return replace(reply, detail=without_secrets(reply.detail, self.provider, response))
        except credential_errors(self.provider) as error:
            said = without_secrets(str(error), self.provider)[:300]
            failure: Exception = Fatal(f"the credentials cannot be used ({said})")
        except (self._sdk_error, TimeoutError, *_UNREADABLE) as error:
            # The SDK reports a token service that cannot be reached as a failed connection.
            if isinstance(error.__cause__, credential_errors(self.provider)):
                failure = Transient(
                    "cannot reach the service that issues credentials", "unreachable"
                )
            else:
                failure = connection_error(error)
        # Raised out here, so that it has no link to the SDK's error, which cannot be pickled.
        raise failure

    def _reply(self, response: "Response") -> Reply:
        if not response.is_success:
            return self._refusal(server_error(response, self.provider), Usage(0, 0))
        body = response.json()
        usage = self.usage(body.get("usage") or {})
        if usage and not all(isinstance(tokens, int) for tokens in vars(usage).values()):
            usage = None
        if error := self.error_in(body):
            return self._refusal(server_error(response, self.provider, error), usage)
        reply = self.read(body)
        served = body.get("model")
        return replace(
            reply, text=final_answer(reply.text), usage=usage, served_model=served and str(served)
        )

    def error_in(self, body: Json) -> object:
        """The error that a response with status 200 holds, if any."""
        return body.get("error")

    def _refusal(self, error: ServerError, usage: Usage | None) -> Reply:
        """A policy's block is that expert's refusal. Any other error is raised."""
        if error.is_policy_block:
            return Reply("", "refused", usage, error.detail)
        failure = error.classified(self.provider)
        failure.may_be_billed |= bool(usage and usage.input_tokens)
        raise failure
